"""Asking people, and taking their decisions and answers."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from audit import recording
from audit.catalogue import approvals as events
from foundation import jsontext
from foundation.errors import Conflict, NotPermitted
from registry.implementations import Implementation
from runtime.approvals import notifications, rules, selectors
from runtime.approvals.models import Decision, Request, RequestKind, RequestStatus, Verdict
from runtime.approvals.prompts import Answer, Prompt
from workspaces import revisions
from workspaces.actors import SYSTEM, Actor, record
from workspaces.callers import Caller
from workspaces.models import Permission
from workspaces.permissions import require

MAX_REASON_LENGTH = 2000

settled = Signal()
"""Sent inside the transaction that ends a request's wait, with `request`, `actor`, `reason` and `answer`.

`answer` is None unless the request was a package's own question. A receiver's refusal undoes the decision.
"""


def ask(
    about: UUID,
    caller: Caller,
    tool: Implementation,
    arguments_event: UUID,
    *,
    independent: bool,
    prompt: Prompt | None = None,
    note: str = "",
) -> Request:
    """Part of the asker's transaction. Without a `prompt`, the question is whether the call may run."""
    rule = rules.rule_for(caller.workspace_id, tool.tool_id)
    request = Request(
        workspace_id=caller.workspace_id,
        about=about,
        kind=prompt.kind if prompt else RequestKind.APPROVAL,
        subject_id=caller.subject_id,
        person_id=caller.person_id,
        token=caller.token_id,
        turn_id=caller.turn_id,
        tool_id=tool.tool_id,
        descriptor_id=tool.descriptor_id,
        version=tool.version,
        digest=tool.digest,
        arguments_event_id=arguments_event,
        note=note,
        independent=independent or rule.independent,
        expires_at=timezone.now() + timedelta(seconds=rule.expires_after_seconds),
    )
    data = {
        "request": request.id,
        "kind": request.kind,
        "tool": tool.name,
        "version": tool.version,
        "digest": tool.digest,
        "person": f"user:{caller.person_id}",
        "arguments_event": arguments_event,
        "independent": request.independent,
        "expires_at": request.expires_at,
    }
    event = recording.record(
        caller.log_id,
        events.APPROVAL_REQUESTED if request.kind == RequestKind.APPROVAL else events.INPUT_REQUESTED,
        actor=caller.ref,
        call=about,
        person=caller.person_id,
        data=data,
        content=prompt.to_json() if prompt else None,
    )
    request.prompt_event_id = event if prompt else None
    request.save(force_insert=True)
    notifications.announce(request, rule)
    return request


def _locked(request: Request) -> Request:
    revisions.lock(request.workspace_id)
    return Request.objects.select_related("workspace", "tool").get(pk=request.pk)


def _check_pending(request: Request) -> None:
    if request.status != RequestStatus.PENDING:
        raise Conflict(f"This request is already {request.status}.", code="already_decided")
    if request.expires_at <= timezone.now():
        raise Conflict("This request has expired.", code="already_decided")


def _settle(request: Request, status: str, actor: Actor, reason: str = "", answer: Answer | None = None) -> None:
    request.status, request.settled_at = status, timezone.now()
    request.save(update_fields=["status", "settled_at"])
    settled.send(Request, request=request, actor=actor, reason=reason, answer=answer)


@transaction.atomic
def decide(request: Request, decision: str, *, actor: Actor, reason: str = "") -> Request:
    """One rejection ends the request. Approvals end it once they meet the rule's quorum."""
    person, request = actor.only_a_person("decide or answer"), _locked(request)
    require(actor, Permission.APPROVE_CALL, request.tool)
    rule = rules.rule_for(request.workspace_id, request.tool_id)
    if not rules.may_decide(person, request.tool, rule):
        raise NotPermitted("The approval rule for this tool names its approvers, and you are not among them.")
    _check_pending(request)
    if actor.token and actor.token.id == request.token:
        raise NotPermitted("The token that made a call can't decide on it. Use another token, or the browser.")
    approves = decision == Verdict.APPROVE
    if approves and not rules.may_respond(person, request, rule):
        raise NotPermitted("This call needs an independent approver, and you are responsible for it.")
    if approves and request.previewing:
        raise Conflict(
            "The preview is still being made. Look at it before you approve.", code="preview_pending", retry_after=1
        )
    if request.decisions.filter(person=person).exists():
        raise Conflict("You have already decided on this request.", code="already_decided")
    made = Decision.objects.create(request=request, person=person, verdict=decision, event_id=request.id)
    status = RequestStatus.REJECTED
    if approves:
        status = (
            RequestStatus.APPROVED
            if rules.has_quorum(request, request.tool, independent=False)
            else RequestStatus.PENDING
        )
    data = {"request": request.id, "decision": decision, "status": status}
    made.event_id = record(
        request.workspace,
        events.APPROVAL_DECIDED,
        actor=actor,
        call=request.about,
        data=data,
        details={"reason": reason},
    )
    made.save(update_fields=["event"])
    if status != RequestStatus.PENDING:
        prompt = selectors.prompt_of(request)
        _settle(request, status, actor, reason, prompt.answer({"choice": decision}) if prompt else None)
    return request


@transaction.atomic
def answer(request: Request, given: dict[str, Any], *, actor: Actor) -> Request:
    """`given` is as `Prompt.answer` takes it. The answer to an approve-or-reject question is a decision."""
    person, request = actor.only_a_person("decide or answer"), _locked(request)
    _check_pending(request)
    prompt = selectors.prompt_of(request)
    assert prompt is not None
    answered = prompt.answer(given)
    if request.kind == RequestKind.APPROVAL:
        return decide(request, given["choice"], actor=actor)
    if not rules.may_respond(person, request, rules.rule_for(request.workspace_id, request.tool_id)):
        raise NotPermitted("Only the responsible person, or someone who may approve this tool, can answer.")
    # Text that goes into a followup is recorded there, masked if its parameter is write-only.
    bound = answered.followup is not None and answered.followup.text_param is not None
    content = None if bound else jsontext.dumps(answered.value)
    record(
        request.workspace,
        events.INPUT_ANSWERED,
        actor=actor,
        call=request.about,
        data={"request": request.id},
        content=content,
    )
    _settle(request, RequestStatus.ANSWERED, actor, answer=answered)
    return request


@transaction.atomic
def close(request: Request, status: RequestStatus, *, actor: Actor) -> None:
    """End a request that nobody decided, if it still waits. The caller has checked the actor's right to."""
    request = _locked(request)
    if request.status == RequestStatus.PENDING:
        data = {"request": request.id, "status": status}
        record(request.workspace, events.REQUEST_CLOSED, actor=actor, call=request.about, data=data)
        _settle(request, status, actor)


def await_preview(request: Request) -> None:
    Request.objects.filter(pk=request.pk).update(previewing=True)


def lack_preview(request: Request, why: str) -> None:
    Request.objects.filter(pk=request.pk).update(
        note=f"{request.note} There is no preview: {why}".strip()[:300].replace("\0", "")
    )


def show_preview(about: UUID, event: UUID) -> None:
    """`event` has the preview's outcome as its content."""
    Request.objects.filter(about=about, previewing=True).update(previewing=False, preview_event_id=event)


def expire_overdue() -> None:
    for request in Request.objects.filter(status=RequestStatus.PENDING, expires_at__lte=timezone.now())[:1000]:
        close(request, RequestStatus.EXPIRED, actor=SYSTEM)
