"""Everything that is asked of the validator, with answers that JSON can carry."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError, Validator

Error = tuple[list[str | int], str]

_MAX_ERRORS = 10
_ALL_ERRORS_BYTES = 2**16
"""The validator collects every error before it gives the first, so a larger value is told only one."""


def compiled(schema: Any) -> Validator:
    # Messages leave values out, since one may be a secret.
    return jsonschema_rs.validator_for(schema, mask="the value", offline=True)


def _errors(validator: Validator, value: Any, size: int) -> list[Error]:
    if size <= _ALL_ERRORS_BYTES:
        return [(error.instance_path, error.message) for error in islice(validator.iter_errors(value), _MAX_ERRORS)]
    try:
        validator.validate(value)
    except ValidationError as error:
        return [(error.instance_path, error.message)]
    return []


def _write_only(validator: Validator, value: Any, size: int) -> list[str]:
    notes: list[Any] = validator.evaluate(value).annotations()
    marked = (note for note in notes if isinstance(note["annotations"], dict))
    return list({note["instanceLocation"] for note in marked if note["annotations"].get("writeOnly") is True})


BY_NAME: dict[str, Callable[[Validator, Any, int], Any]] = {
    "is_valid": lambda validator, value, size: validator.is_valid(value),
    "errors": _errors,
    "write_only": _write_only,
}


@cache
def _metaschema() -> Validator:
    return jsonschema_rs.validator_for({"$ref": "https://json-schema.org/draft/2020-12/schema"}, offline=True)


def faults(schema: Any) -> list[Error]:
    try:
        jsonschema_rs.validator_for(schema, offline=True)
    except ValidationError as error:
        first = error
    except ValueError as error:
        return [([], str(error))]
    else:
        return []
    # Compiling stops at the first fault.
    is_latest = isinstance(schema, dict) and "2020-12" in str(schema.get("$schema", "2020-12"))
    errors = list(islice(_metaschema().iter_errors(schema), _MAX_ERRORS)) if is_latest else []
    found = [(error.instance_path, _in_words(error)) for error in errors]
    references = list(islice(_references(schema, []), 10_000))
    if "Retrieval is disabled" in first.message:
        remote = [(path, target) for path, target in references if not target.startswith("#")]
        advice = "is a remote reference, and those are never fetched: copy the schema into $defs"
        found += [(path, f'"{target}" {advice}') for path, target in remote[:_MAX_ERRORS]]
    named = (path for path, target in references if f"'{target.removeprefix('#')}'" in first.message)
    return found or [(first.instance_path or next(named, []), first.message)]


def _in_words(error: ValidationError) -> str:
    if error.instance_path[-1:] == ["type"] and isinstance(error.instance, str):
        return f'"{error.instance}" is not one of object, array, string, number, integer, boolean, null'
    return error.message


def _references(node: Any, path: list[str | int]) -> Iterator[Error]:
    for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
        if key in ("$ref", "$dynamicRef") and isinstance(inner, str):
            yield [*path, key], inner
        elif isinstance(inner, dict | list):
            yield from _references(inner, [*path, key])
