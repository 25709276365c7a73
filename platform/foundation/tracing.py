"""Where a call crosses from a web process to a worker. `toolcrib.telemetry` fills this in when tracing is on."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

request_fields: ContextVar[dict[str, Any] | None] = ContextVar("request_fields", default=None)
"""What this request's log line and span will say, if it has either."""


class Tracer(Protocol):
    async def hand_over(self, call_id: str) -> None:
        """Before a call is admitted: leave the request's trace where any worker will find it."""

    def resumed(self, call_id: str, run: Callable[[], T], name: str) -> T:
        """Run a claimed call as part of the trace that was left for it. None from `run` means that the call goes on."""


tracer: Tracer | None = None


async def submitting(call_id: str) -> None:
    if tracer:
        await tracer.hand_over(call_id)


def admitted(call_id: str) -> None:
    if (fields := request_fields.get()) is not None:
        fields["call_id"] = call_id


def running(call_id: str, run: Callable[[], T], name: str = "run call") -> T:
    return tracer.resumed(call_id, run, name) if tracer else run()
