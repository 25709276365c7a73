"""Checking values against a tool's JSON Schemas."""

import copy
from itertools import islice
from typing import Any

import jsonschema_rs

from foundation import jsontext

MASK = "[write-only]"
_MAX_PROBLEMS = 10


class Schema:
    """Raises ValueError if `schema` is not a valid schema, or refers to one elsewhere."""

    def __init__(self, schema: dict[str, Any]) -> None:
        # Messages leave values out, since one may be a secret.
        self._validator = jsonschema_rs.validator_for(schema, mask="the value", offline=True)
        self._has_write_only = b'"writeOnly"' in jsontext.dumps(schema)

    def problems(self, value: Any, name: str) -> str | None:
        """What is wrong with the value, which is called `name` in the answer."""
        if self._validator.is_valid(value):
            return None
        errors = islice(self._validator.iter_errors(value), _MAX_PROBLEMS)
        return "; ".join(
            f"{'.'.join(map(str, [name, *error.instance_path]))}: {error.message}"[:500] for error in errors
        )

    def masked(self, value: Any) -> tuple[Any, list[Any]]:
        """A valid value with its write-only parts masked, and those parts."""
        if not self._has_write_only:
            return value, []
        pointers = {
            note["instanceLocation"]
            for note in self._validator.evaluate(value).annotations()
            if isinstance(note["annotations"], dict) and note["annotations"].get("writeOnly") is True
        }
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
