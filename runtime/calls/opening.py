"""Storing a call under its workspace's lock, and putting it before people if it needs them."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models.functions import Now

from foundation.errors import Refusal
from foundation.ids import new_id
from registry.grants.models import Mode
from registry.grants.policy import Ruling
from registry.implementations import Implementation
from runtime.approvals.models import Request, RequestKind
from runtime.approvals.services import requests
from runtime.calls import authority, dispatch, executors, replies
from runtime.calls.models import UNSETTLED, Call, Purpose
from runtime.calls.plans import Plan
from runtime.calls.reports import Report
from runtime.calls.states import Status, leading_to
from workspaces.callers import Caller


@dataclass(frozen=True)
class Admitted:
    report: Report
    durable: bool = False
    preview_id: str | None = None


def add_terms(plan: Plan) -> None:
    """What the platform demands of a call, beyond its grant."""
    ask = independent = False
    if executor := executors.registered_for(plan.tool):
        terms = executor.terms(plan.caller, plan.tool, plan.arguments)
        plan.durable, ask, independent = executor.durable, terms.ask, terms.independent
        if terms.bundle_id:
            plan.tool = replace(plan.tool, bundle_id=terms.bundle_id, version=terms.version, digest=terms.digest)
    if not (plan.tool.action.read_only or plan.tool.confined):
        alike = Call.objects.filter(UNSETTLED, workspace=plan.caller.workspace_id, fingerprint=plan.fingerprint)
        if unknown := alike.filter(status=Status.OUTCOME_UNKNOWN).first():
            ask, plan.note = True, f"The same request was made in call {unknown.id}, and may have had its effect."
    ruling = plan.ruling
    plan.ruling = replace(ruling, mode=Mode.ASK if ask else ruling.mode, independent=ruling.independent or independent)


def open_call(plan: Plan, *, approved_by: Request | None = None) -> Admitted | None:
    """None if its idempotency key is taken. `approved_by` is an approval that already covers the call."""
    row = plan.row()
    if plan.statement.run(row) is None:
        return None
    call_id = UUID(plan.id)
    if plan.ruling.mode == Mode.ASK and approved_by is None:
        request, preview_id = ask_approval(
            call_id, plan.caller, plan.tool, plan.ruling, UUID(row["event_id"]), plan.arguments, plan.note
        )
        return Admitted(plan.report(Status.PENDING_APPROVAL, str(request.id)), plan.durable, preview_id)
    if plan.purpose == Purpose.FOLLOWUP:
        queue(call_id, request=approved_by)
    else:
        transaction.on_commit(lambda: dispatch.wake_workers([dispatch.hint_in(row)]))
    return Admitted(plan.report(Status.QUEUED), plan.durable)


def ask_approval(
    call_id: UUID,
    caller: Caller,
    tool: Implementation,
    ruling: Ruling,
    arguments_event: UUID,
    arguments: dict[str, Any],
    note: str = "",
) -> tuple[Request, str | None]:
    """The request, and the id of the call that makes its preview."""
    request = requests.ask(call_id, caller, tool, arguments_event, independent=ruling.independent, note=note)
    wait_for(request)
    return request, start_preview(request, caller, tool, ruling, arguments)


def start_preview(
    request: Request, caller: Caller, tool: Implementation, ruling: Ruling, arguments: dict[str, Any]
) -> str | None:
    if tool.action.preview is None:
        return None
    try:
        preview = authority.sibling(tool, tool.action.preview)
        if declared := preview.action.input_schema.get("properties"):
            arguments = {name: value for name, value in arguments.items() if name in declared}
        ruling = replace(ruling, mode=Mode.ALLOW)
        plan = Plan.ruled(
            str(new_id()), caller, preview, ruling, arguments, parent=request.about, purpose=Purpose.PREVIEW
        )
    except Refusal as refusal:
        requests.lack_preview(request, refusal.message)
        return None
    open_call(plan)
    requests.await_preview(request)
    return plan.id


def wait_for(request: Request) -> None:
    """The request's call, and those that end as it does, now wait for people."""
    status = Status.PENDING_APPROVAL if request.kind == RequestKind.APPROVAL else Status.PENDING_USER_INPUT
    _move([request.about, *_awaiting(request.about)], status, request=request, due_at=None, watched=True)


def queue(call_id: UUID, **changes: Any) -> None:
    """With no revision, the claim checks authority and budgets afresh."""
    _move([call_id], Status.QUEUED, revision=None, due_at=Now() + dispatch.RESEND_AFTER, **changes)
    _move(_awaiting(call_id), Status.RUNNING)
    dispatch.wake_on_commit([call_id])


def _move(call_ids: list[UUID], status: Status, **changes: Any) -> None:
    Call.objects.filter(pk__in=call_ids, status__in=[status, *leading_to(status)]).update(status=status, **changes)
    for call_id in call_ids:
        replies.announce_on_commit(call_id)


def _awaiting(call_id: UUID) -> list[UUID]:
    """The calls that this one is a followup of, nearest first."""
    parent = Call.objects.filter(pk=call_id, purpose=Purpose.FOLLOWUP).values_list("parent", flat=True).first()
    return [parent, *_awaiting(parent)] if parent else []


def depth(call_id: UUID) -> int:
    return len(_awaiting(call_id))
