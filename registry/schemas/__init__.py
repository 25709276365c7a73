"""Checking values against a tool's JSON Schemas.

The validator can't be interrupted, and a schema or a value can make it take hours. So it runs in this process only when
`cost` shows that it will be quick, and otherwise in a helper process that is killed when its time is up.
"""

import asyncio
import copy
from typing import Any

import orjson

from foundation import jsontext
from foundation.errors import Invalid
from registry.schemas import checks, cost, helpers, pointers

MASK = "[write-only]"
MAX_BYTES = 2**20
COMPILE_SECONDS = 0.25
CHECK_SECONDS = 0.1
CHECK_SECONDS_PER_BYTE = 0.5 / 2**20

# In the units of `cost.estimate`, times the value's size in bytes. Each is some tens of milliseconds at worst.
_QUICK = {"is_valid": 2_000_000, "errors": 20_000, "write_only": 20_000}
_QUICK_SCHEMA_BYTES = 2**16
_TOO_COSTLY = (
    "it takes too long to check against the schema: "
    f"the limit is {CHECK_SECONDS} seconds, and {CHECK_SECONDS_PER_BYTE * 2**20} more for each MiB"
)


class Schema:
    """`schema` is one that `faults` has passed. On an event loop, a check that is not quick raises BlockingIOError."""

    def __init__(self, schema: dict[str, Any] | bool) -> None:
        self._text = jsontext.dumps(schema)
        self._load = _load(schema)
        self._validator = None if self._load == cost.UNBOUNDED else checks.compiled(schema)
        self._has_write_only = b'"writeOnly"' in self._text

    def problems(self, value: Any, name: str) -> str | None:
        """What is wrong with the value, which is called `name` in the answer."""
        try:
            if self._check("is_valid", value):
                return None
        except helpers.TooCostly:
            return f"{name}: {_TOO_COSTLY}"
        try:
            errors = self._check("errors", value)
        except helpers.TooCostly:
            errors = []
        told = (f"{'.'.join(map(str, [name, *path]))}: {message}"[:500] for path, message in errors)
        return "; ".join(told) or f"{name}: the value does not fit the schema"

    def masked(self, value: Any) -> tuple[Any, list[Any]]:
        """A valid value with its write-only parts masked, and those parts."""
        if not self._has_write_only:
            return value, []
        try:
            places = self._check("write_only", value)
        except helpers.TooCostly:
            raise Invalid(f"arguments: {_TOO_COSTLY}", code="invalid_arguments") from None
        root, hidden = {"": copy.deepcopy(value)}, []
        for pointer in sorted(places, key=len, reverse=True):
            *_, (holder, key) = pointers.walk(root, "/" + pointer)
            hidden.append(holder[key])
            holder[key] = MASK
        return root[""], hidden

    def _check(self, check: str, value: Any) -> Any:
        size = _size(value)
        # Each error or annotation holds a copy of some of the schema.
        load = self._load if check == "is_valid" else self._load + len(self._text) / 100
        if self._validator and load * size <= _QUICK[check]:
            return checks.BY_NAME[check](self._validator, value, int(size))
        if _on_event_loop():
            raise BlockingIOError("this check waits for a helper process, so it needs a thread")
        text = jsontext.dumps(value)
        seconds = CHECK_SECONDS + CHECK_SECONDS_PER_BYTE * len(text)
        # Compiling gets twice what `faults` allowed it, since machines differ.
        return helpers.ask(check, self._text, text, 2 * COMPILE_SECONDS, seconds)


def _size(value: Any) -> float:
    """Comparing with an integer beyond 64 bits can take milliseconds, and orjson refuses exactly those."""
    try:
        return len(orjson.dumps(value))
    except TypeError:
        return cost.UNBOUNDED


def _load(schema: Any) -> float:
    return cost.UNBOUNDED if _size(schema) > _QUICK_SCHEMA_BYTES else cost.estimate(schema)


def _on_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def faults(schema: dict[str, Any] | bool) -> list[checks.Error]:
    """Why this can't be a tool's schema: each reason with its path in the schema."""
    text = jsontext.dumps(schema)
    if len(text) > MAX_BYTES:
        return [([], f"the schema is larger than {MAX_BYTES // 2**20} MiB")]
    if _load(schema) != cost.UNBOUNDED:
        return checks.faults(schema)
    try:
        return [(path, message) for path, message in helpers.ask("faults", text, b"null", COMPILE_SECONDS, 0)]
    except helpers.TooCostly:
        advice = "simplify its patterns and references"
        return [([], f"the schema takes too long to compile, more than {COMPILE_SECONDS} seconds: {advice}")]
