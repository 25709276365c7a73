"""Checking values against a tool's JSON Schemas.

The validator can't be interrupted, and a schema or a value can make it take hours. So it runs in this process only when
`cost` shows that it will be quick, and otherwise in a helper process that is killed when its time is up.
"""

import asyncio
import copy
import time
from typing import Any

import orjson

from foundation import jsontext
from foundation.errors import Invalid
from registry.schemas import checks, cost, helpers

MASK = "[write-only]"
MAX_BYTES = 2**20
CPU_SECONDS = 2.0

# In the units of `cost.estimate`, times the value's size in bytes. Each is some tens of milliseconds at worst.
_QUICK = {"is_valid": 2_000_000, "errors": 20_000, "write_only": 20_000}
_PROBATION_SECONDS = 60
_PROBATION_CPU_SECONDS = 0.05
_TOO_COSTLY = "it takes too long to check against the schema"


class Schema:
    """`schema` is one that `faults` has passed. On an event loop, a check that is not quick raises BlockingIOError."""

    def __init__(self, schema: dict[str, Any] | bool) -> None:
        self._text = jsontext.dumps(schema)
        self._load = cost.estimate(schema)
        self._validator = None if self._load == cost.UNBOUNDED else checks.compiled(schema)
        self._has_write_only = b'"writeOnly"' in self._text
        self._probation_ends = 0.0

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
            pointers = self._check("write_only", value)
        except helpers.TooCostly:
            raise Invalid(f"arguments: {_TOO_COSTLY}", code="invalid_arguments") from None
        root, hidden = {"": copy.deepcopy(value)}, []
        for pointer in sorted(pointers, key=len, reverse=True):
            *steps, last = (step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/"))
            holder: Any = root
            for step in steps:
                holder = holder[int(step) if isinstance(holder, list) else step]
            key = int(last) if isinstance(holder, list) else last
            hidden.append(holder[key])
            holder[key] = MASK
        return root[""], hidden

    def _check(self, check: str, value: Any) -> Any:
        try:
            size = len(orjson.dumps(value))
        except TypeError:  # an integer beyond 64 bits
            size = len(jsontext.dumps(value))
        if self._validator and self._load * size <= _QUICK[check]:
            return checks.BY_NAME[check](self._validator, value, size)
        if _on_event_loop():
            raise BlockingIOError("this check waits for a helper process, so it needs a thread")
        # A schema that has run out of time gets little more for a while, so it can't keep callers' threads waiting.
        seconds = _PROBATION_CPU_SECONDS if time.monotonic() < self._probation_ends else CPU_SECONDS
        try:
            return helpers.ask(check, self._text, jsontext.dumps(value), seconds)
        except helpers.TooCostly:
            self._probation_ends = time.monotonic() + _PROBATION_SECONDS
            raise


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
    if cost.estimate(schema) != cost.UNBOUNDED:
        return checks.faults(schema)
    try:
        return [(path, message) for path, message in helpers.ask("faults", text, b"null", CPU_SECONDS / 2)]
    except helpers.TooCostly:
        return [([], "the schema takes too long to compile: simplify its patterns and references")]
