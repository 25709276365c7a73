"""A caller's tools, as MCP lists them. They come on one page, since some clients read no other."""

from typing import Any

from mcp import types

from registry.grants.policy import Ruling
from registry.implementations import Implementation
from registry.schemas import Schema
from runtime.calls.offerings import Offerings
from runtime.calls.states import Status
from runtime.calls.waiting import MAX_WAIT
from toolcrib.mcp.results import REFUSED
from workspaces.callers import Caller

CALLS_GET = "gateway_calls_get"

_CALLS_GET_INPUT = {
    "type": "object",
    "properties": {
        "callId": {"type": "string", "description": "The callId that a waiting call returned."},
        "wait": {"type": "number", "minimum": 0, "maximum": MAX_WAIT, "description": "Seconds to wait for it to end."},
    },
    "required": ["callId"],
    "additionalProperties": False,
}
CALLS_GET_SCHEMA = Schema(_CALLS_GET_INPUT)
_CALLS_GET_TOOL = types.Tool(
    name=CALLS_GET,
    description="Get the status and result of one of your own calls, optionally waiting for it to end.",
    input_schema=_CALLS_GET_INPUT,
    annotations=types.ToolAnnotations(read_only_hint=True),
)

_NO_RESULT = {
    "description": "The call is waiting, or did not succeed.",
    "required": ["status"],
    "properties": {"status": {"enum": [*Status.values, REFUSED]}},
}


def _output_schema(declared: dict[str, Any]) -> dict[str, Any]:
    """Everything that `results` may put in `structuredContent`."""
    # Its own $id keeps the declared schema's local references pointing into itself.
    embedded = {"$id": "https://toolcrib.invalid/result", **declared}
    shapes: list[Any] = [embedded, _NO_RESULT]
    if declared.get("type") != "object":
        shapes.append({"required": ["result"], "properties": {"result": {"$ref": embedded["$id"]}}})
    return {"type": "object", "anyOf": shapes}


def _unmirrored(schema: Any) -> Any:
    """Clients would copy an argument marked `x-mcp-header` into a header, which proxies log and no grant looks at."""
    if isinstance(schema, list):
        return list(map(_unmirrored, schema))
    if isinstance(schema, dict):
        return {
            key: _unmirrored(it) for key, it in schema.items() if not (key == "x-mcp-header" and isinstance(it, str))
        }
    return schema


def _described(tool: Implementation) -> types.Tool:
    action = tool.action
    return types.Tool(
        name=tool.mcp_name,
        title=action.title or None,
        description=action.description,
        input_schema={**_unmirrored(action.input_schema), "type": "object"},
        output_schema=None if action.output_schema is None else _output_schema(action.output_schema),
        annotations=types.ToolAnnotations(read_only_hint=action.read_only),
    )


def _listed(caller: Caller, granted: list[tuple[Implementation, Ruling]]) -> dict[str, Any]:
    result = types.ListToolsResult(tools=[*(_described(tool) for tool, _ in granted), _CALLS_GET_TOOL])
    return result.model_dump(by_alias=True, mode="json", exclude_none=True)


tools_for = Offerings(_listed).to
