"""Cancelling calls, withdrawing them, and closing those whose outcome is unknown."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from audit.catalogue import calls as events
from audit.catalogue.log import PAYLOAD_READ
from foundation.errors import Conflict
from runtime.approvals.models import RequestStatus
from runtime.approvals.services import requests
from runtime.calls import finishing, selectors
from runtime.calls.finishing import Ending
from runtime.calls.models import IS_OPEN, Call, Purpose
from runtime.calls.states import OPEN, Status
from workspaces import revisions
from workspaces.actors import Actor, record
from workspaces.models import Permission
from workspaces.permissions import authorize, require


@transaction.atomic
def withdraw(calls: QuerySet[Call], ending: Ending, *, actor: Actor) -> int:
    """End those of `calls` that no worker is running, and stop the others. Returns how many were still open.

    The caller has checked the actor's right to. The ending's error code is `revoked` or `cancelled`.
    """
    assert ending.outcome.failure is not None
    reason = ending.outcome.failure.code
    call_ids = sorted(calls.filter(IS_OPEN).order_by().values_list("pk", flat=True), reverse=True)
    for call_id in call_ids:
        call = finishing.locked(Call.objects.filter(pk=call_id, status__in=OPEN))
        # A call with an open followup ends as that does.
        if call is None or withdraw(Call.objects.filter(parent=call, purpose=Purpose.FOLLOWUP), ending, actor=actor):
            continue
        if call.status == Status.RUNNING and call.due_at:
            if not call.stop_reason:
                Call.objects.filter(pk=call_id).update(stop_reason=reason)
                record(call.workspace, events.CALL_STOP_REQUESTED, actor=actor, call=call_id, data={"reason": reason})
            continue
        Call.objects.filter(pk=call_id).update(stop_reason=reason)  # For a job, a poll may be under way.
        finishing.end(call, ending, actor=actor.ref)
        if call.request:
            requests.close(call.request, RequestStatus.CANCELLED, actor=actor)
    return len(call_ids)


@transaction.atomic
def cancel(call: Call, *, actor: Actor) -> None:
    """For its caller, its responsible person, and those who run the workspace."""
    revisions.lock(call.workspace_id)
    if not selectors.own_calls(actor).filter(pk=call.pk).exists():
        require(actor, Permission.MANAGE_WORKSPACE, call.workspace)
    if not withdraw(Call.objects.filter(pk=call.pk), Ending.stopped(Status.CANCELLED), actor=actor):
        raise Conflict("This call has already ended.")


def unresolved(call: Call, actor: Actor) -> Call:
    """The first step of any resolution."""
    authorize(actor, Permission.MANAGE_WORKSPACE, call.workspace)
    found = finishing.locked(Call.objects.filter(pk=call.pk, status=Status.OUTCOME_UNKNOWN, resolved_at=None))
    if found is None:
        raise Conflict("Only a call whose outcome is unknown can be resolved, and only once.")
    return found


@transaction.atomic
def close_unknown(call: Call, note: str, *, actor: Actor) -> None:
    """The note says what was found out. The same request then needs no extra approval."""
    call = unresolved(call, actor)
    Call.objects.filter(pk=call.pk).update(resolved_at=timezone.now())
    record(call.workspace, events.CALL_RESOLVED, actor=actor, call=call.id, details={"note": note})


@transaction.atomic
def record_reading(call: Call, *, actor: Actor) -> None:
    """Before someone is shown the result of a call that is not their own."""
    if call.outcome_event_id and actor.person and actor.person.id != call.person_id:
        data = {"events": [call.outcome_event_id], "about": call.id, "through": "call"}
        record(call.workspace, PAYLOAD_READ, actor=actor, data=data)
