"""A grant's scope: for some of the action's `scopeFields`, the exact values that it covers."""

from collections.abc import Collection, Mapping
from typing import Any

from foundation import jsontext
from foundation.errors import Invalid
from registry.grants.fit import Fit, weakest

MAX_VALUES = 1000
MAX_BYTES = 2**16

Scope = dict[str, list[Any]]

_KINDS = {str: "text", bool: "boolean", int: "number", float: "number"}


def checked(scope: Mapping[str, Any], declared: Collection[str]) -> Scope:
    """The scope as it is stored, with a list for each field."""
    stored: Scope = {}
    for field, given in scope.items():
        if field not in declared:
            offered = f"Its scope fields are: {', '.join(declared)}." if declared else "It declares no scopeFields."
            raise Invalid(f"scope: {field[:80]!a} is not a scope field of this tool. {offered}")
        values = stored[field] = given if isinstance(given, list) else [given]
        if not 0 < len(values) <= MAX_VALUES or any(type(value) not in _KINDS for value in values):
            raise Invalid(f"scope.{field}: Give a string, number or boolean, or a list of 1 to {MAX_VALUES} of them.")
        if any(isinstance(value, str) and "\0" in value for value in values):
            raise Invalid(f"scope.{field}: Null characters are not allowed.")
    if len(jsontext.dumps(stored)) > MAX_BYTES:
        raise Invalid(f"scope: It is larger than {MAX_BYTES} bytes.")
    return stored


def fit(scope: Scope, declared: Collection[str], arguments: dict[str, Any]) -> Fit:
    return weakest(_field_fit(field, values, declared, arguments) for field, values in scope.items())


def _field_fit(field: str, values: list[Any], declared: Collection[str], arguments: dict[str, Any]) -> Fit:
    if field not in declared:
        return Fit(None, f"The tool no longer declares the scope field {field}.")
    given = arguments.get(field)
    items = given if isinstance(given, list) else [given]
    listed = {(_KINDS[type(value)], value) for value in values}
    kinds = {kind for kind, _ in listed}
    # A tool may well take 42 and "42" for the same thing, or no value for all of them.
    if not items or any(_KINDS.get(type(item)) not in kinds for item in items):
        return Fit(None, f"The argument {field} is missing, or of another type than the scope's values.")
    inside = {(_KINDS[type(item)], item) in listed for item in items}
    if len(inside) > 1:
        return Fit(None, f"Only some of {field} is in the scope.")
    return Fit(True, "The call is in the scope.") if True in inside else Fit(False, f"{field} is outside the scope.")
