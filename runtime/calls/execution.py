"""A worker's part of a call: claim it, run it, finish it."""

import logging

from foundation import tracing
from runtime.calls import claiming, executors, finishing, followups, leases, sandboxed
from runtime.calls.finishing import Ending
from runtime.calls.states import Status
from runtime.sandbox.types import Usage

logger = logging.getLogger(__name__)


def execute(call_id: str) -> Usage | None:
    """Returns what the call used, if it ran to its end here."""
    with leases.holding(call_id) as hold:
        work = claiming.claim(call_id, hold.stop)
        if work is None:
            return None
        try:
            ending = tracing.running(call_id, lambda: _run(work, hold))
            if ending:
                finishing.finish(work, ending)
                return ending.outcome.usage
        except Exception:
            logger.exception("Call %s met a fault", call_id, extra={"fields": {"call_id": call_id}})
            message = "The platform met a fault while it ran this call, which may have had its effect."
            finishing.finish(work, Ending.failure(Status.OUTCOME_UNKNOWN, "platform_fault", message))
        return None


def _run(work: executors.Work, hold: leases.Hold) -> Ending | None:
    executor = executors.registered_for(work.tool)
    outcome = executor.run(work) if executor else sandboxed.run(work)
    if outcome is None:
        return None
    if outcome.input_request:
        return followups.pause(work, outcome)
    return Ending.of(hold.explained(outcome), work.tool)
