"""What people's decisions and answers do to calls, and how a followup's outcome becomes its parent's."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db import transaction
from django.dispatch import receiver

from audit import recording
from audit.catalogue import calls as events
from foundation import jsontext
from foundation.database import borrowed, persistently
from foundation.errors import Invalid, Refusal
from foundation.ids import new_id
from registry import bundles
from registry.grants.models import Mode
from registry.implementations import Implementation
from registry.models import Tool
from runtime.approvals import rules
from runtime.approvals.models import Request, RequestKind, RequestStatus, Verdict
from runtime.approvals.prompts import Answer, Followup, Prompt
from runtime.approvals.services import requests
from runtime.calls import authority, budgets, finishing, opening
from runtime.calls.arguments import check_and_keep
from runtime.calls.executors import Work
from runtime.calls.finishing import Ending
from runtime.calls.models import Call, Purpose
from runtime.calls.plans import Plan
from runtime.calls.states import WAITING_ON_PEOPLE, Status
from runtime.sandbox.types import ErrorCode, Outcome
from workspaces.actors import Actor
from workspaces.callers import Caller

MAX_FOLLOWUPS = 20

_UNAPPROVED: dict[str, tuple[Status, str]] = {
    RequestStatus.REJECTED: (Status.REJECTED, "A person rejected this call."),
    RequestStatus.EXPIRED: (Status.EXPIRED, "Nobody decided on this call in time."),
    RequestStatus.CANCELLED: (Status.CANCELLED, "The call was cancelled."),
}


def pause(work: Work, outcome: Outcome) -> Ending | None:
    """Put a run's question to people. If it can't be put, returns how the call ends instead."""
    try:
        persistently(lambda: _pause(work, outcome))
    except Invalid as invalid:
        return Ending.of(finishing.failed(outcome, ErrorCode.INVALID_RESULT, invalid.message), work.tool)
    except Refusal as refusal:
        return Ending.of(
            replace(outcome, input_request=None, failure=Ending.lapsed(refusal).outcome.failure), work.tool
        )
    return None


@borrowed()
@transaction.atomic
def _pause(work: Work, outcome: Outcome) -> None:
    call = finishing.locked(Call.objects.filter(pk=work.call_id, status=Status.RUNNING, due_at__isnull=False))
    if call is None:
        return
    assert outcome.input_request is not None
    if call.purpose == Purpose.PREVIEW or call.descriptor_id is None:
        raise Invalid("userInputRequest: Only a published tool's own call can ask a person.")
    if opening.depth(call.id) >= MAX_FOLLOWUPS:
        raise Invalid(f"userInputRequest: A call can lead to at most {MAX_FOLLOWUPS} followups.")
    if call.stop_reason:
        finishing.end(
            call, Ending.of(replace(outcome, failure=Ending.stopped(call.stop_reason).outcome.failure), work.tool)
        )
        return
    caller, prompt = authority.caller_of(call), Prompt.parse(outcome.input_request)
    ruling = authority.ruling_now(call, caller)
    for followup in prompt.input.followups:
        _check(followup, _target(followup, work.tool, caller))
    data, details = finishing.activity(outcome)
    recording.record(
        caller.log_id,
        events.CALL_PAUSED,
        actor=recording.SYSTEM,
        call=call.id,
        person=call.person_id,
        data=data | {"digest": work.tool.digest},
        details=details,
        content=jsontext.dumps({"logs": outcome.logs}),
    )
    finishing.add_usage(call, outcome.usage)
    request = requests.ask(
        call.id, caller, work.tool, call.arguments_event_id, independent=ruling.independent, prompt=prompt
    )
    opening.wait_for(request)
    if prompt.kind == RequestKind.APPROVAL and (approved := prompt.answer({"choice": Verdict.APPROVE}).followup):
        opening.start_preview(request, caller, _target(approved, work.tool, caller), ruling, approved.params)


def _target(followup: Followup, tool: Implementation, caller: Caller) -> Implementation:
    """Code names its own package, whichever instance it runs under."""
    assert tool.bundle_id is not None
    own = {bundles.manifest_of(tool.bundle_id).name, *tool.name.split(":")[1:2]}
    match followup.capability.split(":"):
        case ["pkg", package, action] | ["pkg", caller.workspace_slug, package, action] if package in own:
            return authority.sibling(tool, action)
    raise Invalid(f"userInputRequest: The followup {followup.capability} is not an action of this package.")


def _check(followup: Followup, target: Implementation) -> None:
    """Parameters that take a person's text can be checked only once they have given it."""
    if followup.text_param is None and check_and_keep(followup.params, target.input_schema).encrypted:
        raise Invalid("userInputRequest: A followup is shown to people, so it can't carry a write-only parameter.")


@receiver(requests.settled)
def _resume(request: Request, actor: Actor, reason: str, answer: Answer | None, **_: Any) -> None:
    call = finishing.locked(Call.objects.filter(pk=request.about, request=request, status__in=WAITING_ON_PEOPLE))
    if call is None:
        return
    if answer and answer.followup:
        _follow(call, request, answer.followup)
    elif request.status in _UNAPPROVED:
        status, message = _UNAPPROVED[request.status]
        finishing.end(
            call, Ending.failure(status, status, f"{message} Reason: {reason}" if reason else message), actor=actor.ref
        )
    elif answer:
        finishing.end(call, Ending(Status.SUCCEEDED, Outcome(result=jsontext.dumps(answer.value))), actor=actor.ref)
    else:
        opening.queue(call.id)


def _follow(call: Call, request: Request, followup: Followup) -> None:
    try:
        caller = authority.caller_of(call)
        ruling = authority.ruling_now(call, caller)
        target = _target(followup, authority.tool_of(call), caller)
    except Refusal as refusal:
        finishing.end(call, Ending.lapsed(refusal))
        return
    standing = authority.standing_with(caller, target)
    lineage: dict[str, Any] = {"parent": call.id, "purpose": Purpose.FOLLOWUP}
    try:
        if target.action.private:
            plan = Plan.ruled(
                str(new_id()), caller, target, authority.inherited(ruling, target), followup.params, **lineage
            )
        else:
            plan = Plan.permitted(str(new_id()), standing, followup.params, **lineage)
    except Invalid:
        raise  # The answer does not fit, and the person can give another.
    except Refusal as refusal:
        authority.record_refusal(standing, followup.capability, refusal, parent=call.id)
        finishing.end(call, Ending.failure(Status.FAILED, refusal.code, f"{target.name}: {refusal.message}"))
        return
    opening.add_terms(plan)
    # Budgets that covered the first call have counted this request already.
    plan.budgets = tuple(each for each in standing.budgets if each.tool_id and each.tool_id != call.tool_id)
    budgets.check_room(plan.budgets, starting=False)
    asks = plan.ruling.mode == Mode.ASK and not plan.note
    covered = asks and rules.satisfies(
        request, Tool.objects.get(pk=target.tool_id), independent=plan.ruling.independent
    )
    opening.open_call(plan, approved_by=request if covered else None)


@receiver(finishing.ended)
def _pass_up(call: Call, ending: Ending, event: UUID, actor: str, **_: Any) -> None:
    if call.parent is None:
        return
    if call.purpose == Purpose.PREVIEW:
        requests.show_preview(call.parent.id, event)
    elif call.purpose == Purpose.FOLLOWUP:
        # Usage and requests stay with the call that incurred them.
        finishing.end(
            call.parent,
            Ending(ending.status, Outcome(result=ending.outcome.result, failure=ending.outcome.failure)),
            actor=actor,
        )
