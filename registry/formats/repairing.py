"""Making a generated schema usable, where something else enforces what is dropped from it."""

from collections.abc import Collection
from typing import Any

from registry import schemas
from registry.formats.documents import plain

_MAX_REPAIRS = 20


def repaired(schema: dict[str, Any], droppable: Collection[str]) -> tuple[dict[str, Any], list[str], str | None]:
    """The schema without those of these keywords that are faulty, a note for each, and any fault that remains."""
    dropped: list[str] = []
    while faults := schemas.faults(schema):
        path, message = faults[0]
        while path and isinstance(path[-1], int):
            path = path[:-1]
        if len(dropped) == _MAX_REPAIRS or not path or path[-1] not in droppable:
            return schema, dropped, message
        holder: Any = (schema := plain(schema))
        try:
            for step in path[:-1]:
                holder = holder[step]
            del holder[path[-1]]
        except (LookupError, TypeError):
            return schema, dropped, message
        dropped.append(f"{'.'.join(map(str, path))} is not checked: {message}")
    return schema, dropped, None
