"""MCP over standard input and output, passed on to a server: for clients that can't send a header."""

import asyncio
from importlib.metadata import version
from typing import Any

import anyio.to_thread
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from foundation.errors import Refusal
from toolcrib.client import Client, raise_refusal

_REVISION = "2025-11-25"
_HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": _REVISION}
_CUT_OFF = " The call may have been accepted: check before you repeat it."


def _ask(client: Client, method: str, params: dict[str, Any]) -> Any:
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    response = client.request("POST", "/mcp/", message, headers=_HEADERS)
    raise_refusal(response)
    reply = response.json()
    if "error" in reply:
        raise Refusal(reply["error"]["message"])
    return reply["result"]


def serve(client: Client) -> None:
    """A bad token or address is refused at once, where the person who set it up will see why."""
    peer = {"name": "toolcrib mcp", "version": version("toolcrib")}
    greeting = _ask(client, "initialize", {"protocolVersion": _REVISION, "capabilities": {}, "clientInfo": peer})

    async def passed_on(method: str, params: dict[str, Any]) -> Any:
        try:
            return await anyio.to_thread.run_sync(_ask, client, method, params, abandon_on_cancel=True)
        except Refusal as refusal:
            caution = _CUT_OFF if refusal.code == "unreachable" and method == "tools/call" else ""
            raise MCPError(types.INTERNAL_ERROR, refusal.message + caution) from None

    async def list_tools(context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate(await passed_on("tools/list", {}))

    async def call_tool(context: ServerRequestContext[Any], params: Any) -> types.CallToolResult:
        call = {"name": params.name, "arguments": params.arguments or {}}
        return types.CallToolResult.model_validate(await passed_on("tools/call", call))

    server: Server[Any] = Server(
        "toolcrib",
        version=greeting["serverInfo"]["version"],
        instructions=greeting.get("instructions"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())
