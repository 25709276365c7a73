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


# Nothing leads from `running` back to `queued`: a call that has started never starts again.
TRANSITIONS: dict[str, frozenset[Status]] = {
    Status.PENDING_APPROVAL: frozenset(
        {Status.QUEUED, Status.REJECTED, Status.EXPIRED, Status.CANCELLED, Status.FAILED}
    ),
    Status.QUEUED: frozenset({Status.RUNNING, Status.PENDING_APPROVAL, Status.CANCELLED, Status.FAILED}),
    Status.RUNNING: frozenset(
        {Status.SUCCEEDED, Status.FAILED, Status.CANCELLED, Status.OUTCOME_UNKNOWN, Status.PENDING_USER_INPUT}
    ),
    Status.PENDING_USER_INPUT: frozenset(
        {Status.SUCCEEDED, Status.FAILED, Status.REJECTED, Status.EXPIRED, Status.CANCELLED, Status.OUTCOME_UNKNOWN}
    ),
}
OPEN = frozenset(TRANSITIONS)
WAITING_ON_PEOPLE = frozenset({Status.PENDING_APPROVAL, Status.PENDING_USER_INPUT})


def leading_to(status: str) -> list[str]:
    return [str(source) for source, targets in TRANSITIONS.items() if status in targets]
