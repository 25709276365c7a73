"""Every type of event, one module for each area."""

from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules


@dataclass(frozen=True)
class EventType:
    """`data` names the opaque values kept in the event for ever; `details` and `content` go to its payload."""

    name: str
    meaning: str
    data: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    content: str = ""
    """What the payload's content is, if it has any."""


def all_types() -> dict[str, EventType]:
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    found = [value for module in modules for value in vars(module).values() if isinstance(value, EventType)]
    return {kind.name: kind for kind in found}
