"""The front of a web process. It bounds each request, and hands it to MCP, the event loop or Django's threads."""

import asyncio
import io
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import lru_cache
from typing import Any

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse
from django.urls import Resolver404, get_resolver, resolve
from starlette.types import Message, Receive, Scope, Send

from foundation.database import in_thread
from foundation.errors import Fault, Overloaded, TooLarge
from foundation.rest import as_refusal, refusal_response
from foundation.routing import API
from runtime.calls import waiting
from toolcrib.mcp.endpoint import Endpoint
from toolcrib.requests import MCP_PATHS, route_of
from workspaces import credentials

ANONYMOUS_BODY_BYTES = 2 * 2**20
BODY_SECONDS = 120
ARRIVING_BYTES = 256 * 2**20
"""Of all the bodies that are still being sent. Past it, only small ones are read."""
_SMALL_BODY_BYTES = 2**16
_THREADS = 6

_arriving = 0

logger = logging.getLogger(__name__)


class _Gone(Exception):
    """The client left, or stalled, before it had sent its request."""


class Front:
    def __init__(self) -> None:
        self._django: Any = WSGIMiddleware(WSGIHandler(), workers=_THREADS)  # type: ignore[arg-type]
        self._mcp = Endpoint()
        _ = get_resolver().url_patterns  # Import every view now, and not during the first request.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        try:
            response = await self._route(scope, receive, send)
        except _Gone:
            response = HttpResponse(status=408)
        except Exception as error:
            refusal = as_refusal(error)
            if refusal is None:
                logger.exception("%s %s met a fault", scope["method"], route_of(scope["path"]))
            response = refusal_response(refusal or Fault())
        if response is not None:
            headers = [(name.lower().encode(), value.encode()) for name, value in response.items()]
            await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
            await send({"type": "http.response.body", "body": response.content})
        return None

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> HttpResponse | None:
        path = scope["path"]
        headers = dict(scope["headers"])
        authorization = headers.get(b"authorization", b"").decode("latin-1")
        is_mcp = path in MCP_PATHS
        handler = _event_loop_handler(scope["method"], path) if path.startswith("/" + API) else None
        # A call's envelope and escapes come on top of its arguments.
        limit = 2 * settings.MAX_CALL_BYTES if is_mcp or handler else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        body = await _read_body(receive, int(headers.get(b"content-length", 0)), limit, authorization)
        if handler:
            return await handler(ASGIRequest(scope, io.BytesIO(body)))
        if is_mcp:
            await self._mcp.serve(scope, body, authorization, _replay(body, receive), send)
        else:
            kept = [header for header in scope["headers"] if header[0] != b"content-length"]
            scope["headers"] = [*kept, (b"content-length", b"%d" % len(body))]
            await self._django(scope, _replay(body, receive), send)
        return None

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        async with AsyncExitStack() as running:
            await running.enter_async_context(waiting.listening())
            await running.enter_async_context(self._mcp.running())
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})


@lru_cache(maxsize=4096)
def _event_loop_handler(method: str, path: str) -> Callable[[ASGIRequest], Awaitable[HttpResponse]] | None:
    try:
        match: Any = resolve(path)
    except Resolver404:
        return None
    name = getattr(match.func, "actions", {}).get("get" if method == "HEAD" else method.lower())
    handler: Any = name and getattr(match.func.cls(), name)
    return (lambda request: handler(request, **match.kwargs)) if getattr(handler, "on_event_loop", False) else None


async def _read_body(receive: Receive, declared: int, limit: int, authorization: str) -> bytes:
    """Read here, so that a slow sender holds no thread. Only someone with a token may send much."""
    global _arriving
    parts: list[bytes] = []
    size, allowed = 0, ANONYMOUS_BODY_BYTES
    more = True
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while True:
                if max(size, declared) > allowed:
                    if max(size, declared) > limit:
                        raise TooLarge(f"The request's body is larger than {limit} bytes.")
                    await _require_token(authorization)
                    allowed = limit
                if not more:
                    return b"".join(parts)
                message = await receive()
                if message["type"] != "http.request":
                    raise _Gone
                parts.append(message.get("body", b""))
                size += len(parts[-1])
                _arriving += len(parts[-1])
                if size > _SMALL_BODY_BYTES and _arriving > ARRIVING_BYTES:
                    raise Overloaded(
                        f"More than {ARRIVING_BYTES} bytes of bodies are on their way here.", retry_after=5
                    )
                more = message.get("more_body", False)
    except TimeoutError:
        raise _Gone from None
    finally:
        _arriving -= size


async def _require_token(authorization: str) -> None:
    if not authorization:
        raise TooLarge(f"Without a token, a request's body can't be larger than {ANONYMOUS_BODY_BYTES} bytes.")
    await in_thread(credentials.valid_token, credentials.from_header(authorization))


def _replay(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
