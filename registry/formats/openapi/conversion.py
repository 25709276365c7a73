"""OpenAPI's Schema Objects as JSON Schema 2020-12, for what a request may hold."""

import re
from typing import Any

from registry.formats.documents import plain
from registry.formats.openapi.description import Description, Unsupported
from registry.formats.repairing import repaired

_ONE = {"not", "if", "then", "else", "items", "contains", "propertyNames", "additionalProperties"}
_ONE |= {"unevaluatedItems", "unevaluatedProperties"}
_LISTS = {"allOf", "anyOf", "oneOf", "prefixItems"}
_MAPS = {"properties", "patternProperties", "dependentSchemas"}
_KEPT = {"type", "enum", "const", "required", "dependentRequired", "pattern", "format", "uniqueItems", "multipleOf"}
_KEPT |= {"title", "description", "default", "deprecated", "writeOnly", "contentEncoding", "contentMediaType"}
_KEPT |= {f"{end}{measure}" for end in ("min", "max") for measure in ("imum", "Length", "Items", "Properties")}
_KEPT |= {"exclusiveMinimum", "exclusiveMaximum", "minContains", "maxContains"}


class Converter:
    """Each referenced schema is converted once. An action's input gets those that it reaches, under `$defs`."""

    def __init__(self, description: Description) -> None:
        self._description = description
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._converted: dict[str, tuple[Any, list[str]]] = {}

    def whole(self, schema: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """A schema that stands alone, and the faults in it that were left out."""
        pending: list[str] = []
        root, definitions = self._convert(schema, pending, ""), {}
        for reference in pending:
            if (name := self._names[reference]) not in definitions:
                if reference not in self._converted:
                    reached: list[str] = []
                    converted = self._convert(self._description.at(reference), reached, reference)
                    self._converted[reference] = converted, reached
                definitions[name] = self._converted[reference][0]
                pending += self._converted[reference][1]
        # A keyword that is no valid JSON Schema, such as a pattern in Java's dialect, is left for the API to enforce.
        root, dropped, fault = repaired(root | ({"$defs": definitions} if definitions else {}), _KEPT | _ONE | _LISTS)
        if fault:
            raise Unsupported(f"its input schema can't be used: {fault}")
        return root, dropped

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", reference.rpartition("/")[2]) or "_"
            self._names[reference] = name = f"{name}_{len(self._taken)}" if name in self._taken else name
            self._taken.add(name)
        return self._names[reference]

    def _convert(self, schema: Any, reached: list[str], within: str) -> Any:
        if not isinstance(schema, dict):
            return schema
        if "$ref" in schema and self._description.version == "3.0":
            # 3.0 ignores a reference's neighbours. These two narrow nothing, and their authors meant them.
            schema = {key: schema[key] for key in ("$ref", "description", "nullable") if key in schema}
        made: dict[str, Any] = {}
        for key, value in schema.items():
            if key in _ONE:
                made[key] = self._convert(value, reached, within)
            elif key in _LISTS and isinstance(value, list):
                # Real descriptions' alternatives overlap, and `oneOf` would then refuse what the API accepts.
                kind = "anyOf" if key == "oneOf" and "anyOf" not in schema else key
                made[kind] = [self._convert(inner, reached, within) for inner in value]
            elif key in _MAPS and isinstance(value, dict):
                made[key] = {name: self._convert(inner, reached, within) for name, inner in value.items()}
            elif key == "$ref" or (key == "$recursiveRef" and within):
                reference = value if key == "$ref" else within
                self._description.at(reference)
                reached.append(reference)
                made["$ref"] = f"#/$defs/{self._name(reference)}"
            elif key in _KEPT and (value is not None or key in ("const", "default")):
                made[key] = plain(value)
        self._drop_read_only(schema, made)
        return _modernised(made, nullable=schema.get("nullable") is True)

    def _drop_read_only(self, schema: dict[str, Any], made: dict[str, Any]) -> None:
        """Such a property is required only in responses."""
        if isinstance(properties := schema.get("properties"), dict) and isinstance(made.get("required"), list):
            read_only = [
                name
                for name, inner in properties.items()
                if isinstance(inner, dict) and self._description.resolved(inner, name).get("readOnly") is True
            ]
            made["required"] = [name for name in made["required"] if name not in read_only]


def _modernised(made: dict[str, Any], *, nullable: bool) -> dict[str, Any]:
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(made.get(exclusive), bool) and made.pop(exclusive) and bound in made:
            made[exclusive] = made.pop(bound)
    if made.get("format") == "binary":
        del made["format"]
        made["contentEncoding"] = "base64"
    if not nullable:
        return made
    if isinstance(made.get("type"), str) and not made.keys() & {"$ref", "enum", "const", *_LISTS}:
        return made | {"type": list(dict.fromkeys([made["type"], "null"]))}
    return {"anyOf": [made, {"type": "null"}]}
