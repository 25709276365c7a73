"""OpenTelemetry traces: a span for a request, for the run of its call, and for each request that the tool sends.

This module is imported only when an OTLP endpoint is set. Spans hold ids, routes and hosts: no paths or arguments.
The provider is not the global one, so libraries add no spans, with whatever they might put in them.
"""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from django.conf import settings
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from redis import RedisError

from foundation import broker, tracing
from foundation.database import borrowed
from foundation.errors import DatabaseDown
from runtime.calls.models import Call
from runtime.sandbox.net import observing

T = TypeVar("T")

_KEY = "toolcrib.trace."
_KEPT_SECONDS = 86_400
_HEADER = "traceparent"

_propagator = TraceContextTextMapPropagator()
_current: ContextVar[Span] = ContextVar("span")
_left: ContextVar[list[str]] = ContextVar("left")


def _header_of(span: Span) -> str:
    carrier: dict[str, str] = {}
    _propagator.inject(carrier, set_span_in_context(span))
    return carrier.get(_HEADER, "")


def _leave(call_id: str, header: str) -> None:
    with suppress(RedisError):
        broker.client().set(_KEY + call_id, header, ex=_KEPT_SECONDS)


def _forget(call_id: str) -> None:
    with suppress(RedisError):
        broker.client().delete(_KEY + call_id)


def _left_for(call_id: str) -> str:
    with suppress(RedisError):
        if isinstance(header := broker.client().getex(_KEY + call_id, ex=_KEPT_SECONDS), bytes):
            return header.decode()
    return ""


def _find(call_id: str) -> str:
    """No request makes a followup or a preview, so it joins the trace of the call that led to it."""
    if header := _left_for(call_id):
        return header
    parent = None
    with suppress(DatabaseDown), borrowed():
        parent = Call.objects.filter(pk=call_id).values_list("parent", flat=True).first()
    return _find(str(parent)) if parent else ""


class Tracer:
    def __init__(self, role: str) -> None:
        name = settings.ENV.str("OTEL_SERVICE_NAME", "toolcrib")
        self._provider = TracerProvider(resource=Resource.create({"service.name": name, "toolcrib.role": role}))
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("toolcrib")

    def flush(self) -> None:
        self._provider.force_flush(3000)

    @contextmanager
    def span(self, name: str, kind: SpanKind, parent: str, attributes: Mapping[str, Any]) -> Iterator[Span]:
        """`parent` is a traceparent header. A bad or empty one starts a new trace."""
        span = self._tracer.start_span(name, _propagator.extract({_HEADER: parent}), kind, attributes)
        try:
            yield span
        except BaseException as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(StatusCode.ERROR)
            raise
        finally:
            span.end()

    @contextmanager
    def request(self, method: str, route: str, parent: str, fields: dict[str, Any]) -> Iterator[None]:
        """The request fills in `fields` as it goes, and gets `trace_id` there."""
        attributes = {"http.request.method": method, "http.route": route}
        with self.span(f"{method} {route}".strip(), SpanKind.SERVER, parent, attributes) as span:
            left: list[str] = []
            _current.set(span)
            _left.set(left)
            fields["trace_id"] = f"{span.get_span_context().trace_id:032x}"
            yield
            for refused in set(left) - {fields.get("call_id")}:
                asyncio.get_running_loop().run_in_executor(None, _forget, refused)
            span.set_attributes({f"toolcrib.{key}": fields[key] for key in ("request_id", "call_id") if key in fields})
            _answered(span, fields.get("status", 0), failing_from=500)

    async def hand_over(self, call_id: str) -> None:
        if span := _current.get(None):
            _left.get().append(call_id)
            await asyncio.to_thread(_leave, call_id, _header_of(span))

    def resumed(self, call_id: str, run: Callable[[], T], name: str) -> T:
        with self.span(name, SpanKind.CONSUMER, _find(call_id), {"toolcrib.call_id": call_id}) as span:
            token = _current.set(span)
            try:
                result = run()
            finally:
                _current.reset(token)
            if result is not None:
                _forget(call_id)
            if failure := getattr(getattr(result, "outcome", None), "failure", None):
                span.set_attribute("error.type", str(failure.code))
                span.set_status(StatusCode.ERROR)
            return result

    @contextmanager
    def outbound(self, method: str, host: str, status: Callable[[], int | None]) -> Iterator[dict[str, bytes]]:
        parent = _current.get(None)
        attributes = {"http.request.method": method, "server.address": host}
        with self.span(method, SpanKind.CLIENT, _header_of(parent) if parent else "", attributes) as span:
            yield {_HEADER: _header_of(span).encode()}
            _answered(span, status() or 0, failing_from=400)


def _answered(span: Span, status: int, *, failing_from: int) -> None:
    span.set_attribute("http.response.status_code", status)
    if status >= failing_from:
        span.set_status(StatusCode.ERROR)


def start(role: str) -> Tracer:
    tracing.tracer = tracer = Tracer(role)
    observing.observer = tracer.outbound
    return tracer
