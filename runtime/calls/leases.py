"""A worker's hold on the calls that it runs. It renews their leases, and learns which of them must stop."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta

from django.db import connection
from django.db.models import Q
from django.db.models.functions import Now

from runtime.calls.finishing import Ending
from runtime.calls.models import Call
from runtime.calls.states import Status
from runtime.sandbox.types import ErrorCode, Outcome

LEASE = timedelta(seconds=15)
CHECK_EVERY = 0.25
_RENEW_AFTER = LEASE / 5


@dataclass(eq=False)
class Hold:
    call_id: str
    stop: threading.Event = field(default_factory=threading.Event)
    stop_reason: str = ""
    since: float = field(default_factory=time.monotonic)

    def explained(self, outcome: Outcome) -> Outcome:
        """The sandbox knows only that a run was stopped. This says why."""
        if outcome.failure is None or outcome.failure.code != ErrorCode.STOPPED:
            return outcome
        return replace(outcome, failure=Ending.stopped(self.stop_reason).outcome.failure)


_holds: set[Hold] = set()


@contextmanager
def holding(call_id: str) -> Iterator[Hold]:
    hold = Hold(call_id)
    _holds.add(hold)
    try:
        yield hold
    finally:
        _holds.discard(hold)


def keep_up() -> None:
    """Most calls end before this looks at them."""
    cutoff = time.monotonic() - CHECK_EVERY
    holds = [hold for hold in _holds.copy() if hold.since < cutoff]
    if not holds:
        return
    connection.urgent = True  # type: ignore[attr-defined]  # Leases must not lapse behind a queue of other threads.
    calls = Call.objects.filter(pk__in=[hold.call_id for hold in holds])
    calls.filter(status=Status.RUNNING, due_at__lt=Now() + (LEASE - _RENEW_AFTER)).update(due_at=Now() + LEASE)
    # A call whose lease lapsed was declared unknown, and must not go on to have effects after that.
    stopping = calls.filter(~Q(stop_reason="") | Q(bundle__revoked_at__isnull=False) | Q(finished_at__isnull=False))
    reasons = {str(pk): reason or "revoked" for pk, reason in stopping.values_list("pk", "stop_reason")}
    for hold in holds:
        if hold.call_id in reasons:
            hold.stop_reason = reasons[hold.call_id]
            hold.stop.set()
