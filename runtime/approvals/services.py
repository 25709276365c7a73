"""Asking people, and taking their decisions."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from audit import recording
from audit.catalogue import approvals as events
from foundation.errors import Conflict, NotPermitted
from registry.implementations import Implementation
from runtime.approvals.models import Decision, Request, RequestStatus, Verdict
from workspaces import revisions
from workspaces.actors import SYSTEM, Actor, record
from workspaces.callers import Caller
from workspaces.models import Permission
from workspaces.permissions import authorize

LIFETIME = timedelta(hours=24)

settled = Signal()
"""Sent with `request`, `actor` and `reason`, inside the transaction that ends a request's wait."""


def ask_approval(
    about: UUID, caller: Caller, tool: Implementation, arguments_event: UUID, *, independent: bool
) -> Request:
    """Part of the asker's transaction."""
    request = Request.objects.create(
        workspace_id=caller.workspace_id,
        about=about,
        subject_id=caller.subject_id,
        person_id=caller.person_id,
        token=caller.token_id,
        tool_id=tool.tool_id,
        descriptor_id=tool.descriptor_id,
        version=tool.version,
        digest=tool.digest,
        arguments_event_id=arguments_event,
        independent=independent,
        expires_at=timezone.now() + LIFETIME,
    )
    data = {
        "request": request.id,
        "tool": tool.name,
        "version": tool.version,
        "digest": tool.digest,
        "arguments_event": arguments_event,
        "independent": independent,
        "expires_at": request.expires_at,
    }
    recording.record(caller.log_id, events.APPROVAL_REQUESTED, actor=caller.ref, call=about, data=data)
    return request


def _settle(request: Request, status: RequestStatus, actor: Actor, reason: str) -> None:
    request.status, request.settled_at = status, timezone.now()
    request.save(update_fields=["status", "settled_at"])
    settled.send(Request, request=request, actor=actor, reason=reason)


def _locked(request_id: UUID) -> Request:
    revisions.lock(Request.objects.values_list("workspace", flat=True).get(pk=request_id))
    return Request.objects.get(pk=request_id)


@transaction.atomic
def decide(request: Request, decision: str, *, actor: Actor, reason: str = "") -> Request:
    if not actor.in_person:
        raise NotPermitted("Only a person can decide.")
    person = authorize(actor, Permission.APPROVE_CALL, request.tool)
    request = _locked(request.id)
    if request.status != RequestStatus.PENDING:
        raise Conflict(f"This request is already {request.status}.", code="already_decided")
    if request.expires_at <= timezone.now():
        raise Conflict("This request has expired.", code="already_decided")
    if actor.token and actor.token.id == request.token:
        raise NotPermitted("The token that made a call can't decide on it. Use another token.")
    independent = request.independent or request.workspace.independent_approval
    if decision == Verdict.APPROVE and independent and person.id == request.person_id:
        raise NotPermitted("This call needs an independent approver, and you are responsible for it.")
    event = record(
        request.workspace,
        events.APPROVAL_DECIDED,
        actor=actor,
        call=request.about,
        data={"request": request.id, "decision": decision},
        details={"reason": reason},
    )
    Decision.objects.create(request=request, person=person, verdict=decision, event_id=event)
    _settle(request, RequestStatus.APPROVED if decision == Verdict.APPROVE else RequestStatus.REJECTED, actor, reason)
    return request


@transaction.atomic
def close(request_id: UUID, status: RequestStatus, *, actor: Actor) -> None:
    """End a request that nobody decided, if it still waits. The caller has checked the actor's right to."""
    request = _locked(request_id)
    if request.status == RequestStatus.PENDING:
        data = {"request": request.id, "status": status}
        record(request.workspace, events.REQUEST_CLOSED, actor=actor, call=request.about, data=data)
        _settle(request, status, actor, "")


def expire_overdue() -> None:
    overdue = Request.objects.filter(status=RequestStatus.PENDING, expires_at__lte=timezone.now())
    for request_id in overdue.values_list("id", flat=True)[:1000]:
        close(request_id, RequestStatus.EXPIRED, actor=SYSTEM)
