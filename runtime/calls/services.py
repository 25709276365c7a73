"""What people's decisions do to calls."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.dispatch import receiver

from runtime.approvals import services as approvals
from runtime.approvals.models import Request, RequestStatus
from runtime.calls import dispatch, finishing, replies
from runtime.calls.finishing import Ending
from runtime.calls.models import Call
from runtime.calls.states import OPEN, Status
from workspaces.actors import Actor

_UNAPPROVED: dict[str, tuple[Status, str]] = {
    RequestStatus.REJECTED: (Status.REJECTED, "A person rejected this call."),
    RequestStatus.EXPIRED: (Status.EXPIRED, "Nobody decided on this call in time."),
    RequestStatus.CANCELLED: (Status.CANCELLED, "The call was cancelled."),
}


@receiver(approvals.settled)
def resume(request: Request, actor: Actor, reason: str, **_: Any) -> None:
    waiting = Call.objects.filter(pk=request.about, request=request, status=Status.PENDING_APPROVAL)
    if request.status == RequestStatus.APPROVED:
        # With no revision, the claim checks authority afresh.
        if waiting.update(status=Status.QUEUED, revision=None, due_at=Now() + dispatch.RESEND_AFTER):
            transaction.on_commit(lambda: dispatch.wake_workers([request.about]))
            replies.announce_on_commit(request.about)
    elif waiting.exists():
        status, message = _UNAPPROVED[request.status]
        message = f"{message} Reason: {reason}" if reason else message
        finishing.end(request.about, Ending.failure(status, status, message), actor=actor.ref)


@transaction.atomic
def withdraw(calls: QuerySet[Call], ending: Ending, *, actor: Actor) -> int:
    """End those of `calls` that have not started, and stop the others.

    The caller has checked the actor's right to, and holds the workspace's lock.
    The ending's error code is `revoked` or `cancelled`. Returns how many calls were still open.
    """
    assert ending.outcome.failure is not None
    found = list(calls.filter(status__in=OPEN).order_by("pk").select_for_update(of=["self"]))
    for call in found:
        if call.status == Status.RUNNING:
            Call.objects.filter(pk=call.pk).update(stop_reason=ending.outcome.failure.code)
            continue
        finishing.end(call.id, ending, actor=actor.ref)
        if call.request_id:
            approvals.close(call.request_id, RequestStatus.CANCELLED, actor=actor)
    return len(found)
