"""An upper bound on the work that a schema can demand for each byte of a value. A unit is about ten nanoseconds."""

import math
import re
from typing import Any
from urllib.parse import unquote

from registry.schemas import pointers

UNBOUNDED = math.inf

_MAX_COMPILING = 20_000
_MAX_DEPTH = 60
_MAX_LOAD = 10**7

_ONE = ("not", "if", "then", "else", "contains", "propertyNames", "additionalProperties", "additionalItems", "items")
_UNEVALUATED = ("unevaluatedProperties", "unevaluatedItems")
_EACH = ("allOf", "anyOf", "oneOf", "patternProperties", "dependentSchemas", "dependencies", "dependentRequired")
_EITHER = ("properties", "prefixItems")
"""Only one of these subschemas applies at any place in a value."""
_DEAR = {"format": 20, "contentMediaType": 20, "contentEncoding": 20, "multipleOf": 500, "uniqueItems": 1000}
"""`uniqueItems` is quadratic when hashes collide, so its weight keeps all but small values away."""
_COMPARED = ("enum", "const", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
"""Numbers are compared exactly, which is slow for extreme ones."""
_UNKNOWABLE = ("$dynamicRef", "$recursiveRef", "contentSchema")

_BACKTRACKS = re.compile(r"\(\?(?!:)|\\[^dDsSwWtnrfvuxpP\W]|\\[<>]|[+*?}]\+")
_REPEAT = re.compile(r"(?<=(.))\{([0-9]*),?([0-9]*)\}", re.DOTALL)


class _Unbounded(Exception):
    pass


def estimate(schema: Any) -> float:
    """`UNBOUNDED` for recursion, for patterns that backtrack, and for whatever is slow to compile."""
    try:
        return _Estimate(schema).load(schema, 0)
    except (_Unbounded, LookupError, TypeError, ValueError):
        return UNBOUNDED


class _Estimate:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._loads: dict[int, int] = {}
        self._compiling = 0

    def load(self, schema: Any, depth: int) -> int:
        if isinstance(schema, list):
            return 1 + sum(self.load(inner, depth + 1) for inner in schema)
        if not isinstance(schema, dict):
            return 1
        if id(schema) not in self._loads:
            # A cycle of references ends here too.
            if depth > _MAX_DEPTH or any(key in schema for key in _UNKNOWABLE) or schema.get("format") == "regex":
                raise _Unbounded
            self._loads[id(schema)] = self._keywords(schema, depth + 1)
            self._compile(len(schema))
            if self._loads[id(schema)] > _MAX_LOAD:
                raise _Unbounded
        return self._loads[id(schema)]

    def _keywords(self, schema: dict[str, Any], depth: int) -> int:
        self._stay_in_resource(schema)
        load = 1
        for key, value in schema.items():
            if key in _ONE or key in _UNEVALUATED:
                load += self.load(value, depth)
            elif key in _EACH or key in _EITHER:
                loads = [self.load(inner, depth) for inner in (value.values() if isinstance(value, dict) else value)]
                load += sum(loads) if key in _EACH else max(loads, default=0) + len(loads)
            elif key == "$ref":
                load += self.load(self._resolve(value), depth)
            elif key == "required":
                load += len(value)
            elif key in _COMPARED:
                operands = value if key == "enum" else [value]
                load += sum(1 if isinstance(operand, str) else 30 for operand in operands)
            else:
                load += _DEAR.get(key, key not in ("description", "title"))
        patterns = [*schema.get("patternProperties", ()), *([schema["pattern"]] if "pattern" in schema else ())]
        load += sum(map(self._pattern, patterns))
        if any(key in schema for key in _UNEVALUATED):
            # These compile and apply their neighbours again.
            self._compile(load)
            return load * load
        return load

    def _stay_in_resource(self, node: Any) -> None:
        """Under an identifier of its own, a reference means something else."""
        if (
            node is not self._root
            and isinstance(node, dict)
            and any(isinstance(node.get(key), str) for key in ("$id", "id"))
        ):
            raise _Unbounded

    def _resolve(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#/"):
            raise _Unbounded
        for holder, key in pointers.walk(self._root, unquote(reference)):
            self._stay_in_resource(node := holder[key])
        return node

    def _pattern(self, pattern: str) -> int:
        """The size of its automaton, at most."""
        if _BACKTRACKS.search(pattern):
            raise _Unbounded
        size, factor = len(pattern), 1
        for before, least, most in _REPEAT.findall(pattern):
            count = int(most or least or 1) + 1
            size, factor = (size, factor * count) if before in ")}+*?" else (size + count, factor)
            if factor > _MAX_COMPILING:
                raise _Unbounded
        self._compile(50 + size * factor * (50 if "\\p" in pattern.lower() else 1))
        return size * factor

    def _compile(self, work: int) -> None:
        self._compiling += work
        if self._compiling > _MAX_COMPILING:
            raise _Unbounded
