"""An add-on tool's `input`: its JSON Schema, and how it is bound to the command line."""

from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from registry.formats.documents import Document, Place
from registry.formats.reading import read
from registry.formats.sections import AnyCase, Count, JsonSchema, Section, Text, checked_schema, matching, spelt
from registry.manifest import Binding
from registry.schemas import Schema

_CONSTRAINTS = {
    "min_length": ("minLength", ("string",)),
    "max_length": ("maxLength", ("string",)),
    "pattern": ("pattern", ("string",)),
    "format": ("format", ("string",)),
    "minimum": ("minimum", ("integer", "number")),
    "maximum": ("maximum", ("integer", "number")),
    "min_items": ("minItems", ("array",)),
    "max_items": ("maxItems", ("array",)),
}


class AddonSection(Section):
    model_config = ConfigDict(alias_generator=lambda name: name)


class _Value(AddonSection):
    type: Annotated[Literal["string", "integer", "number", "boolean", "array", "object"], AnyCase] = "string"
    description: Text | None = None
    enum: Annotated[list[Any], Field(min_length=1)] | None = None
    min_length: Count | None = None
    max_length: Count | None = None
    pattern: Text | None = None
    format: Text | None = None
    minimum: Any = None
    maximum: Any = None
    min_items: Count | None = None
    max_items: Count | None = None
    items: "_Value | None" = None


class _Input(_Value):
    required: bool | None = None
    default: Any = None
    position: Count | None = None
    flag: Annotated[Text, matching(r"--[A-Za-z0-9][\w.-]*|-[A-Za-z]", 'a flag, such as "--name" or "-n"')] | None = None

    @property
    def always_given(self) -> bool:
        return self.default is not None or self.required is not False


def parse(
    document: Document, place: Place, given: dict[str, Any], *, api_version: int, ends_options: bool
) -> tuple[JsonSchema, list[Binding]]:
    """`ends_options`: the fixed arguments include `--`, after which nothing is an option."""
    inputs = {
        name: parsed
        for name, value in given.items()
        if (parsed := read(_Input, document, (*place, name), {} if value is None else value))
    }
    properties = {}
    for name, item in inputs.items():
        at = (*place, name)
        before = len(document.problems)
        schema = _schema(document, at, item)
        if item.position is not None or item.flag:
            _bind(document, at, item, schema, api_version, ends_options)
        properties[name] = schema = checked_schema(document, at, schema)
        has_default = "default" in schema and len(document.problems) == before
        if has_default and (problems := Schema(schema).problems(schema["default"], "the default")):
            document.report((*at, "default"), problems)
    whole: JsonSchema = {"type": "object", "properties": properties, "additionalProperties": False}
    if required := [
        name for name, item in inputs.items() if item.required or (item.always_given and item.default is None)
    ]:
        whole["required"] = required
    placed = sorted((item.position, name) for name, item in inputs.items() if item.position is not None)
    if needs := _check_positions(document, place, inputs, placed):
        whole["dependentRequired"] = needs
    flags = [Binding(input=name, flag=item.flag) for name, item in inputs.items() if item.flag]
    return whole, [*flags, *(Binding(input=name) for _, name in placed)]


def _schema(document: Document, place: Place, value: _Value) -> JsonSchema:
    schema: JsonSchema = {"type": value.type}
    if value.description:
        schema["description"] = value.description
    for name, (keyword, types) in _CONSTRAINTS.items():
        if (bound := getattr(value, name)) is None:
            continue
        if value.type in types:
            schema[keyword] = bound
        else:
            document.report((*place, name), f'this needs "type: {types[0]}", and the type is {value.type}')
    for low, high in (("minLength", "maxLength"), ("minimum", "maximum"), ("minItems", "maxItems")):
        if all(isinstance(schema.get(key), int | float) for key in (low, high)) and schema[low] > schema[high]:
            document.report(place, f"no value fits: the least is {schema[low]} and the most is {schema[high]}")
    if value.enum:
        schema["enum"] = [_typed(value, choice) for choice in value.enum]
    if (default := getattr(value, "default", None)) is not None:
        schema["default"] = _typed(value, default)
    if value.type == "array":
        schema["items"] = _schema(document, (*place, "items"), value.items or _Value())
    elif value.items:
        document.report((*place, "items"), f'this needs "type: array", and the type is {value.type}')
    return schema


def _typed(value: _Value, given: Any) -> Any:
    return spelt(given) if value.type == "string" else given


def _bind(
    document: Document, place: Place, item: _Input, schema: JsonSchema, api_version: int, ends_options: bool
) -> None:
    """Narrows the schema to values that are safe on a command line."""
    each = schema.get("items", schema)
    if api_version == 2:
        key = "flag" if item.flag else "position"
        document.report(
            (*place, key), "with ward_api_version 2, inputs arrive as JSON on stdin, and never as arguments"
        )
    elif item.position is not None and item.flag:
        document.report(place, 'give either "position" or "flag"')
    elif each["type"] in ("object", "array"):
        document.report((*place, "type"), "an object or a nested list can't be a command-line argument")
    may_be_option = item.position is not None and not ends_options
    if each["type"] == "string":
        each["not"] = {"pattern": "^-|\\x00" if may_be_option else "\\x00"}
        if may_be_option:  # Refusals quote this part of the schema, so it says what it means.
            each["not"] = {"description": "Text that starts with a hyphen", **each["not"]}
    elif may_be_option and each["type"] in ("integer", "number"):
        each.setdefault("minimum", 0)
    if may_be_option and any(str(bound)[:1] == "-" for bound in (each.get("minimum"), *each.get("enum", ()))):
        document.report(place, 'a value that starts with "-" would be an option: use a flag, or end "run" with "--"')


def _check_positions(
    document: Document, place: Place, inputs: dict[str, _Input], placed: list[tuple[int, str]]
) -> dict[str, list[str]]:
    """No value may slide into another's place. Gives the optional inputs that later ones need."""
    needs = {}
    for (before, earlier), (position, name) in pairwise(placed):
        at = (*place, name, "position")
        if position == before:
            document.report(at, f'"{earlier}" has this position too')
        elif inputs[earlier].type == "array":
            document.report(at, f'nothing can follow the list "{earlier}"')
        elif not inputs[earlier].always_given:
            if inputs[name].always_given:
                document.report(at, f'this can\'t follow "{earlier}", which is optional and has no default')
            needs[name] = [earlier]
    return needs
