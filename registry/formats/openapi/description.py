"""An OpenAPI file, and following its references."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from registry.formats import documents
from registry.formats.problems import InvalidPackage
from registry.schemas import pointers
from runtime.sandbox.types import Problem

MAX_BYTES = 32 * 2**20
_MAX_HOPS = 20


class Unsupported(Exception):
    """Why one operation can't be imported."""


@dataclass
class Description:
    document: documents.Document

    @classmethod
    def load(cls, name: str, data: bytes) -> "Description":
        if len(data) > MAX_BYTES:
            raise InvalidPackage([Problem(name, None, f"the file is larger than {MAX_BYTES // 2**20} MiB")])
        description = cls(document := documents.load(name, data))
        if "swagger" in document.value:
            document.report(("swagger",), "this is Swagger 2.0: convert it to OpenAPI 3.0 or 3.1 first")
        elif description.version not in ("3.0", "3.1"):
            document.report(("openapi",), "only OpenAPI 3.0 and 3.1 can be imported")
        elif not isinstance(document.value.get("paths"), dict):
            document.report(("paths",), "the file describes no operations")
        if document.problems:
            raise InvalidPackage(document.problems)
        return description

    @property
    def root(self) -> dict[str, Any]:
        return dict(self.document.value)

    @property
    def version(self) -> str:
        return ".".join(str(self.document.value.get("openapi")).split(".")[:2])

    def at(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#/"):
            raise Unsupported(f'"{reference}" refers outside this file: bundle the description into one file first')
        try:
            *_, (holder, key) = pointers.walk(self.document.value, unquote(reference))
        except (LookupError, TypeError, ValueError):
            raise Unsupported(f'"{reference}" refers to nothing') from None
        return holder[key]

    def resolved(self, node: Any, what: str) -> dict[str, Any]:
        """The object that `node` is or refers to."""
        beside: dict[str, Any] = {}
        for _ in range(_MAX_HOPS + 1):
            beside = {
                key: value for key, value in mapped(node, what).items() if key != "$ref" and value is not None
            } | beside
            if "$ref" not in node:
                return beside
            node = self.at(node["$ref"])
        raise Unsupported(f"the references of {what} go round in a circle, or on for more than {_MAX_HOPS} steps")


def mapped(node: Any, what: str) -> dict[str, Any]:
    if not isinstance(node, dict):
        raise Unsupported(f"{what} is not an object")
    return node


def listed(node: Any, what: str) -> list[Any]:
    if not isinstance(node, list):
        raise Unsupported(f"{what} is not a list")
    return node
