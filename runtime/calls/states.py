"""The states of a call, and the moves between them."""

from django.db import models


class Status(models.TextChoices):
    PENDING_APPROVAL = "pending_approval"
    QUEUED = "queued"
    RUNNING = "running"
    PENDING_USER_INPUT = "pending_user_input"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    OUTCOME_UNKNOWN = "outcome_unknown"


_ENDS = {Status.SUCCEEDED, Status.FAILED, Status.CANCELLED, Status.OUTCOME_UNKNOWN, Status.REJECTED, Status.EXPIRED}
_ASKS = {Status.PENDING_APPROVAL, Status.PENDING_USER_INPUT}

# A call that has started is never queued again; a constraint on its row sees to that. It is `running` once more only
# while a followup runs in its place. Nothing leads out of an end, except a person's resolution of an unknown job.
TRANSITIONS: dict[str, set[Status]] = {
    Status.QUEUED: {Status.RUNNING, Status.PENDING_APPROVAL, Status.CANCELLED, Status.FAILED},
    Status.RUNNING: _ASKS | _ENDS,
    Status.PENDING_APPROVAL: {Status.QUEUED, Status.RUNNING} | _ASKS | _ENDS,
    Status.PENDING_USER_INPUT: {Status.RUNNING} | _ASKS | _ENDS,
}
OPEN = frozenset(TRANSITIONS)
WAITING_ON_PEOPLE = frozenset(_ASKS)


def leading_to(status: str) -> list[str]:
    return [str(source) for source, targets in TRANSITIONS.items() if status in targets]
