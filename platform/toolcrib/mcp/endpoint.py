"""MCP over streamable HTTP, stateless. The token decides the workspace and the tools."""

from contextlib import AbstractAsyncContextManager
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from foundation import jsontext
from foundation.database import in_thread
from foundation.errors import DatabaseDown, Invalid, Refusal, Unauthenticated
from runtime.calls import waiting
from runtime.calls.admission import Submission
from toolcrib.mcp import listing, results
from toolcrib.mcp.plain_calls import PlainCall
from workspaces import credentials

_INSTRUCTIONS = (
    "These tools are governed: a call may wait for a person's approval or answer. "
    f"When one does, follow it with {listing.CALLS_GET} instead of calling the tool again."
)


class _Exchange:
    """One HTTP request. A handler leaves here a refusal that is for HTTP to report, not JSON-RPC."""

    def __init__(self, token: str) -> None:
        self.token = token
        self.refusal: Refusal | None = None


def _exchange(context: ServerRequestContext[Any]) -> _Exchange:
    assert context.request is not None
    exchange: _Exchange = context.request.scope["toolcrib"]
    return exchange


async def _list_tools(context: ServerRequestContext[Any], params: Any) -> Any:
    exchange = _exchange(context)
    try:
        return await in_thread(listing.tools_for, exchange.token)
    except Refusal as refusal:
        exchange.refusal = refusal
        return types.ListToolsResult(tools=[])


async def _call_tool(context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
    return types.CallToolResult.model_validate(await _call(_exchange(context), params.name, params.arguments or {}))


async def _call(exchange: _Exchange, name: str, arguments: dict[str, Any]) -> results.Result:
    try:
        if name != listing.CALLS_GET:
            return results.of_call(await waiting.call(Submission(exchange.token, None, name, arguments)))
        await in_thread(_check_lookup, exchange.token, arguments)
        report = await waiting.fetch(exchange.token, None, arguments["callId"], arguments.get("wait", 0))
        return results.of_lookup(report)
    except Refusal as refusal:
        if isinstance(refusal, Unauthenticated | DatabaseDown):
            exchange.refusal = refusal
        return results.of_refusal(refusal)


def _check_lookup(token: str, arguments: dict[str, Any]) -> None:
    credentials.valid_token(token)
    if problems := listing.CALLS_GET_SCHEMA.problems(arguments, "arguments"):
        raise Invalid(problems, code="invalid_arguments")


def _parsed(body: bytes) -> dict[str, Any]:
    """Empty for anything but a JSON object. The SDK then says what is wrong with it."""
    try:
        message = jsontext.loads(body)
    except Invalid:
        return {}
    return message if isinstance(message, dict) else {}


class Endpoint:
    def __init__(self) -> None:
        server: Server[Any] = Server(
            "toolcrib",
            version=version("toolcrib"),
            instructions=_INSTRUCTIONS,
            on_list_tools=_list_tools,
            on_call_tool=_call_tool,
            # No argument is mirrored in a header. Without this, the SDK lists every tool on each call to find out.
            get_tool_input_schema=lambda name: None,
        )
        if not settings.TRACING:
            server.middleware.clear()  # The SDK's own spans cost time even when nothing collects them.
        hosts = [spelling for host in settings.ALLOWED_HOSTS for spelling in (host, f"{host}:*")]
        scheme = urlsplit(settings.PUBLIC_URL).scheme
        security = TransportSecuritySettings(
            allowed_hosts=hosts, allowed_origins=[f"{scheme}://{host}" for host in hosts]
        )
        self._security = TransportSecurityMiddleware(security)
        self._manager = StreamableHTTPSessionManager(
            server,
            json_response=True,
            stateless=True,
            max_request_body_size=2 * settings.MAX_CALL_BYTES,
            security_settings=security,
        )

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    async def serve(self, scope: Scope, body: bytes, authorization: str, receive: Receive, send: Send) -> None:
        """Raises a refusal, having sent nothing, if the token is bad or the database is down."""
        exchange = scope["toolcrib"] = _Exchange(credentials.from_header(authorization))
        message, request = _parsed(body), Request(scope)
        if message.get("method") not in ("tools/call", "tools/list"):  # These authenticate as they are answered.
            await in_thread(credentials.valid_token, exchange.token)

        async def send_unless_refused(message: Message) -> None:
            if exchange.refusal is None:
                await send(message)

        plain = PlainCall.of(message, request.headers) if request.method == "POST" and not settings.TRACING else None
        if plain and await self._security.validate_request(request, is_post=True) is None:
            reply = plain.reply(await _call(exchange, plain.name, plain.arguments))
            await Response(reply, media_type="application/json")(scope, receive, send_unless_refused)
        else:
            await self._manager.handle_request(scope, receive, send_unless_refused)
        if exchange.refusal:
            raise exchange.refusal
