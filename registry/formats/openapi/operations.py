"""One operation as an action's input, and as the plan from which `guest.js` makes its request."""

import re
from dataclasses import dataclass, field
from typing import Any

from registry.formats.openapi.description import Description, Unsupported, listed, mapped
from registry.formats.openapi.security import HEADER_NAME

_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
"""The first of each is the default."""
_IGNORED_HEADERS = ("accept", "content-type", "authorization", "content-length", "host")
"""The specification says to ignore the first three. The sandbox sets the others."""
_BODY_KINDS = {
    "json": r"application/([^/]*\+)?json|\*/\*|application/\*",
    "form": r"application/x-www-form-urlencoded",
    "multipart": r"multipart/form-data",
    "text": r"text/[^*]+|application/([^/]*\+)?(xml|yaml|sdp|x-ndjson|jsonl|graphql)",
    "binary": r"(?!multipart/)[^/*]+/[^/*]+",
}
"""In order of preference."""


def _kind(media_type: str) -> str | None:
    bare = media_type.partition(";")[0].strip().lower()
    return next((kind for kind, pattern in _BODY_KINDS.items() if re.fullmatch(pattern, bare)), None)


@dataclass
class Request:
    description: Description
    properties: dict[str, Any] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    plan: dict[str, Any] = field(default_factory=dict)

    @property
    def schema(self) -> dict[str, Any]:
        required = {"required": self.required} if self.required else {}
        return {"type": "object", "properties": self.properties, **required, "additionalProperties": False}

    def read(self, method: str, path: str, item: dict[str, Any], operation: dict[str, Any]) -> None:
        if not path.startswith("/"):
            raise Unsupported('its path does not start with "/"')
        path = path.partition("#")[0]
        self.plan |= {"method": method.upper(), "path": path, "parameters": []}
        if "requestBody" in operation:
            if method in ("get", "head"):
                raise Unsupported(f"a {method.upper()} request can't have a body")
            self._body(self.description.resolved(operation["requestBody"], "the request body"))
        given = [
            *listed(item.get("parameters", []), "parameters"),
            *listed(operation.get("parameters", []), "parameters"),
        ]
        resolved = (self.description.resolved(parameter, "a parameter") for parameter in given)
        parameters = {(str(parameter.get("in")), str(parameter.get("name", ""))): parameter for parameter in resolved}
        templated = re.findall(r"\{([^{}]+)\}", path)
        for name in templated:
            parameters.setdefault(("path", name), {"schema": {"type": "string"}})
        for (place, name), parameter in parameters.items():
            ignored = (
                name.lower() in _IGNORED_HEADERS if place == "header" else place == "path" and name not in templated
            )
            if not ignored:
                self._parameter(place, name, parameter)
        self._accept(operation)

    def _argument(self, name: str, schema: Any, about: dict[str, Any], *, required: bool) -> None:
        described = isinstance(schema, dict) and isinstance(about.get("description"), str)
        self.properties[name] = schema | {"description": about["description"]} if described else schema
        self.required += [name] if required else []

    def _parameter(self, place: str, name: str, parameter: dict[str, Any]) -> None:
        if place not in _STYLES or not name or (place in ("header", "cookie") and not HEADER_NAME.fullmatch(name)):
            raise Unsupported(f'the parameter "{name}" in "{place}" is not valid')
        argument = name
        while argument in self.properties:
            argument = f"{place}_{argument}"
        entry = {"argument": argument, "name": name, "in": place, **_style(place, name, parameter)}
        schema = parameter.get("schema", {})
        for media_type, media in self.description.resolved(parameter.get("content", {}), "content").items():
            if _kind(media_type) not in ("json", "text"):
                raise Unsupported(f'the parameter "{name}" is sent as {media_type}')
            schema = self.description.resolved(media, "content").get("schema", {})
            entry |= {"json": _kind(media_type) == "json"}
        self.plan["parameters"].append(entry)
        self._argument(argument, schema, parameter, required=place == "path" or parameter.get("required") is True)

    def _body(self, body: dict[str, Any]) -> None:
        content = {name: media or {} for name, media in mapped(body.get("content", {}), "the body's content").items()}
        offered = [(kind, name) for kind in _BODY_KINDS for name in content if _kind(name) == kind]
        if not offered:
            if content:
                raise Unsupported(f"its body is {' or '.join(content)}")
            return
        kind, media_type = offered[0]
        media = self.description.resolved(content[media_type], "the body's content")
        schema = media.get("schema", {})
        plan = {"kind": kind, "type": "application/json" if "*" in media_type else media_type}
        self.plan["body"] = plan | ({"fields": self._fields(kind, media)} if kind in ("form", "multipart") else {})
        if kind == "text":
            schema = {"type": "string", "contentMediaType": media_type}
        elif kind == "binary":
            schema = {"type": "string", "contentEncoding": "base64", "contentMediaType": media_type}
        elif kind != "json" and not schema:
            schema = {"type": "object"}
        self._argument("body", schema, body, required=body.get("required") is True)

    def _fields(self, kind: str, media: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """How each field of a form is sent, where that is not the default."""
        fields: dict[str, dict[str, Any]] = {}
        for name, given in mapped(media.get("encoding", {}), "the body's encoding").items():
            encoding = self.description.resolved(given or {}, "the body's encoding")
            if encoding.keys() & {"style", "explode", "allowReserved"}:
                fields[name] = _style("query", name, encoding)
            elif isinstance(stated := encoding.get("contentType"), str):
                fields[name] = {"type": stated.partition(",")[0].strip(), "json": _kind(stated) == "json"}
        for schema in self._branches(media.get("schema", {}), "allOf", "anyOf", "oneOf") if kind == "multipart" else ():
            for name, inner in mapped(schema.get("properties", {}), "properties").items():
                if any(map(_is_file, self._branches(inner, "allOf", "anyOf", "oneOf", "items"))):
                    fields.setdefault(name, {})["file"] = True
        return fields

    def _branches(self, schema: Any, *keys: str) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        pending = [schema]
        while pending and len(found) < 200:
            if isinstance(node := pending.pop(), dict):
                found.append(node := self.description.resolved(node, "a schema"))
                pending += [node[key] for key in keys if key in node]
            elif isinstance(node, list):
                pending += node
        return found

    def _accept(self, operation: dict[str, Any]) -> None:
        types = [
            media_type
            for status, response in mapped(operation.get("responses", {}), "responses").items()
            if status.startswith("2") and isinstance(response, dict) and str(response.get("$ref", "#")).startswith("#")
            for media_type in mapped(self.description.resolved(response, "a response").get("content", {}), "content")
        ]
        if types and all(media_type.startswith("text/event-stream") for media_type in types):
            raise Unsupported("it answers only with a stream of events")
        if accepted := next((name for name in types if _kind(name) == "json"), types[0] if types else None):
            self.plan["accept"] = accepted


def _is_file(schema: dict[str, Any]) -> bool:
    return schema.get("format") == "binary" or ("contentMediaType" in schema and "type" not in schema)


def _style(place: str, name: str, given: dict[str, Any]) -> dict[str, Any]:
    style = given.get("style", _STYLES[place][0])
    if style not in _STYLES[place]:
        raise Unsupported(f'"{name}" has the style {style}, which a {place} parameter can\'t have')
    reserved = {"reserved": True} if given.get("allowReserved") is True and place == "query" else {}
    return {"style": style, "explode": given.get("explode", style == "form") is True, **reserved}
