"""Giving each request an id and, if the operator wants them, a log line and a span."""

import logging
import os
import re
import time
from contextlib import nullcontext
from typing import Any

from django.conf import settings
from django.urls import Resolver404, resolve
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foundation import logs, tracing

MCP_PATHS = ("/mcp/", "/mcp")

_GIVEN_ID = re.compile(rb"[A-Za-z0-9._=-]{8,128}")
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_PROBES = ("/readyz", "/metrics")

logger = logging.getLogger(__name__)


def route_of(path: str) -> str:
    """The pattern, since a path itself may hold a secret."""
    try:
        return MCP_PATHS[0] if path in MCP_PATHS else "/" + resolve(path).route
    except Resolver404:
        return ""


class Identified:
    def __init__(self, application: ASGIApp) -> None:
        self._application = application
        self._tracer = None
        if settings.TRACING:
            from toolcrib import telemetry

            self._tracer = telemetry.start("web")
        self._observed = settings.TRACING or logger.isEnabledFor(logging.INFO)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._application(scope, receive, self._flushing(send))
        headers = dict(scope["headers"])
        given = headers.get(b"x-request-id")
        request_id = given.decode() if given and _GIVEN_ID.fullmatch(given) else os.urandom(12).hex()
        logs.request_id.set(request_id)
        fields: dict[str, Any] = {"request_id": request_id}

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                fields["status"] = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        if not self._observed or scope["path"] in _PROBES:
            return await self._application(scope, receive, send_with_id)
        method, route = scope["method"] if scope["method"] in _METHODS else "_OTHER", route_of(scope["path"])
        parent, started = headers.get(b"traceparent", b"").decode("latin-1"), time.monotonic()
        tracing.request_fields.set(fields)
        with self._tracer.request(method, route, parent, fields) if self._tracer else nullcontext():
            await self._application(scope, receive, send_with_id)
        fields["duration_ms"] = round((time.monotonic() - started) * 1000, 1)
        logger.info("%s %s", method, route, extra={"fields": fields})
        return None

    def _flushing(self, send: Send) -> Send:
        async def flushed(message: Message) -> None:
            if self._tracer and message["type"] == "lifespan.shutdown.complete":
                self._tracer.flush()
            await send(message)

        return flushed
