"""Reading calls."""

from typing import Any
from uuid import UUID

from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from foundation.errors import NotFound
from foundation.outbox import CONCLUDED
from runtime.calls.models import Budget, Call, Delivery, Webhook
from runtime.calls.reports import Report, outcome_json
from runtime.calls.states import Status
from runtime.sandbox.types import Usage
from workspaces.actors import Actor
from workspaces.models import Permission, User
from workspaces.permissions import permitted, workspaces_of, workspaces_where


def own_calls(actor: Actor) -> QuerySet[Call]:
    """Calls whose results the actor may read: those that they made, or are responsible for."""
    if actor.person:
        return Call.objects.filter(person=actor.person, workspace__in=workspaces_of(actor.person))
    return Call.objects.filter(subject=actor.token.subject_id) if actor.token else Call.objects.none()


def calls(actor: Actor) -> QuerySet[Call]:
    """Their own, and every call in a workspace that they run."""
    managed = workspaces_where(actor.person, Permission.MANAGE_WORKSPACE)
    return own_calls(actor) | Call.objects.filter(Q(workspace__in=managed))


def with_reports(found: QuerySet[Call], *, outcomes: bool = True) -> QuerySet[Call]:
    """Add what `report` reads."""
    found = found.annotate(tool_name=F("tool__name"), version=F("bundle__version"), digest=F("bundle__digest"))
    return found.annotate(outcome=F("outcome_event__payload__content")) if outcomes else found


def report(call: Any) -> Report:
    outcome = (getattr(call, "outcome", None) or "").encode()
    if call.error_code and not outcome:
        outcome = outcome_json(error={"code": call.error_code, "message": "Left out of lists, or erased."})
    request = call.request_id and str(call.request_id)
    return Report(
        str(call.id),
        call.status,
        call.tool_name,
        call.version or "",
        call.digest or "",
        outcome,
        Usage(call.cpu_us, call.wall_us, call.peak_memory_bytes, call.network_bytes) if call.finished_at else None,
        approval_id=request if call.status == Status.PENDING_APPROVAL else None,
        input_id=request if call.status == Status.PENDING_USER_INPUT else None,
    )


def one(call_id: UUID | str, among: QuerySet[Call] | None = None) -> Call:
    call = with_reports((Call.objects.all() if among is None else among).filter(pk=call_id)).first()
    if call is None:
        raise NotFound("There is no such call.")
    return call


def report_of(call_id: UUID | str, among: QuerySet[Call] | None = None) -> Report:
    return report(one(call_id, among))


def budgets(person: User | None) -> QuerySet[Budget]:
    return Budget.objects.filter(workspace__in=workspaces_of(person)).select_related("agent", "tool", "spending")


def webhooks(person: User | None) -> QuerySet[Webhook]:
    """Those of one's own subjects, and everyone's for those who manage agents."""
    own = Webhook.objects.filter(subject__person=person, workspace__in=workspaces_of(person))
    latest = Delivery.objects.filter(CONCLUDED, webhook=OuterRef("pk")).order_by("-pk")
    visible = own | permitted(person, Permission.MANAGE_AGENT, Webhook.objects.all())
    return visible.select_related("subject").annotate(last_error=Subquery(latest.values("error")[:1]))
