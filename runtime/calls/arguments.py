"""How a call's arguments are kept: in its event's payload, except that write-only values are encrypted apart."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings

from foundation import jsontext
from foundation.encryption import decrypt, encrypt
from foundation.errors import Invalid, TooLarge
from registry.schemas import Schema


@dataclass(frozen=True)
class Kept:
    recorded: bytes
    encrypted: str


def check_and_keep(arguments: Any, schema: Schema) -> Kept:
    if not isinstance(arguments, dict):
        raise Invalid("arguments: the value is not a JSON object", code="invalid_arguments")
    try:
        text = jsontext.dumps(arguments)
        jsontext.check_depth(arguments, text)
    except Invalid as error:
        raise Invalid(f"arguments: {error}", code="invalid_arguments") from None
    if len(text) > settings.MAX_CALL_BYTES:
        raise TooLarge(f"The arguments are larger than {settings.MAX_CALL_BYTES} bytes.")
    if problems := schema.problems(arguments, "arguments"):
        raise Invalid(problems, code="invalid_arguments")
    masked, hidden = schema.masked(arguments)
    if not hidden:
        return Kept(text, "")
    return Kept(jsontext.dumps(masked), encrypt(jsontext.dumps([arguments, list(_texts(hidden))])))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


@dataclass(frozen=True)
class Opened:
    text: bytes = field(repr=False)
    hidden: tuple[str, ...] = field(default=(), repr=False)


def reopen(recorded: str, encrypted: str) -> Opened:
    if not encrypted:
        return Opened(recorded.encode())
    arguments, hidden = jsontext.loads(decrypt(encrypted))
    return Opened(jsontext.dumps(arguments), tuple(hidden))
