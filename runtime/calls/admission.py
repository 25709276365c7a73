"""Admitting a call: authenticate, find the grant, check the arguments and budgets, and commit it with its event."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from cachetools import LRUCache
from django.db import transaction

from foundation.batching import Batcher
from foundation.database import in_thread
from foundation.errors import Conflict, DatabaseDown, Refusal
from foundation.ids import new_id
from registry.grants.models import Mode
from runtime.calls import backlog, budgets, dispatch, executors, opening, selectors
from runtime.calls.authority import Standing, record_refusal, standing_of
from runtime.calls.models import UNSETTLED, Call, Purpose
from runtime.calls.plans import STORE, Plan, fingerprint_of
from runtime.calls.reports import Report
from runtime.calls.states import OPEN, WAITING_ON_PEOPLE, Status
from workspaces import callers, credentials, revisions

_batcher = Batcher(STORE, committed=lambda rows: dispatch.wake_workers(map(dispatch.hint_in, rows)))
_standings: LRUCache[tuple[str, str | None, str], Standing] = LRUCache(20_000)


@dataclass(frozen=True)
class Submission:
    token: str = field(repr=False)
    workspace: str | None
    """None for the token's own."""
    tool: str
    arguments: Any = field(repr=False)
    idempotency_key: str = ""
    id: str = field(default_factory=lambda: str(new_id()))


@dataclass(frozen=True)
class Admitted:
    report: Report
    durable: bool = False
    preview_id: str | None = None


async def admit(submission: Submission) -> Admitted:
    """An ordinary allowed call costs one shared statement. Any other is decided under its workspace's lock."""
    key = (credentials.digest_of(submission.token), submission.workspace, submission.tool)
    standing = _standings.get(key)
    if standing and not (standing.caller.expires_at and standing.caller.expires_at > datetime.now(UTC)):
        standing = None
    if standing and (plan := _ordinary(submission, standing)):
        stored = await asyncio.wrap_future(_batcher.submit(plan.row(unexamined=True)))
        if stored:
            return Admitted(plan.report(Status.QUEUED))
    _standings[key], admitted = await in_thread(admit_now, submission, standing)
    return admitted


def _ordinary(submission: Submission, standing: Standing) -> Plan | None:
    if standing.budgets or backlog.is_full(standing.caller.workspace_id):
        return None
    with suppress(Refusal, BlockingIOError):  # The latter: checking these arguments would stall the event loop.
        plan = Plan.permitted(submission.id, standing, submission.arguments, idempotency_key=submission.idempotency_key)
        if plan.ruling.mode == Mode.ALLOW and not executors.registered_for(plan.tool):
            return plan
    return None


def admit_now(submission: Submission, standing: Standing | None = None) -> tuple[Standing, Admitted]:
    """`standing` is an earlier one for this token and tool, which is used if its revision still holds."""
    caller = standing.caller if standing else callers.identify(submission.token, submission.workspace)
    with transaction.atomic():
        revisions.lock(caller.workspace_id)
        if revisions.current(caller.workspace_id) != caller.revision:
            caller, standing = callers.identify(submission.token, submission.workspace), None
        standing = standing or standing_of(caller, submission.tool)
        try:
            with transaction.atomic():
                return standing, _same_key(submission, standing) or _open(submission, standing)
        except DatabaseDown:
            raise
        except Refusal as error:
            refusal = error
            record_refusal(standing, submission.tool, refusal)
    raise refusal


def _same_key(submission: Submission, standing: Standing) -> Admitted | None:
    key, tool = submission.idempotency_key, standing.tool
    first = Call.objects.filter(subject=standing.caller.subject_id, idempotency_key=key).first() if key else None
    if first is None:
        return None
    if tool is None or first.fingerprint != fingerprint_of(tool.tool_id, submission.arguments):
        raise Conflict("This Idempotency-Key was used for a different request.", code="idempotency_conflict")
    return _again(first)


def _again(call: Call) -> Admitted:
    preview = Call.objects.filter(parent=call, purpose=Purpose.PREVIEW, status__in=OPEN).first()
    return Admitted(selectors.report_of(call.id), call.durable, str(preview.id) if preview else None)


def _open(submission: Submission, standing: Standing) -> Admitted:
    plan = Plan.permitted(submission.id, standing, submission.arguments, idempotency_key=submission.idempotency_key)
    opening.add_terms(plan)
    # A key says that this is a request of its own, however like another it looks.
    if not submission.idempotency_key and (waiting := _still_waiting(plan)):
        return _again(waiting)
    backlog.check(plan)
    budgets.admit(standing.budgets, starting=plan.ruling.mode == Mode.ALLOW)
    plan.watched = bool(budgets.meter_cpu(standing.budgets))
    opened = opening.open_call(plan)
    if opened is None:  # Another request with this key was stored by the shared statement just now.
        raced = _same_key(submission, standing)
        assert raced is not None
        return raced
    return Admitted(opened.report, plan.durable, opened.preview_id)


def _still_waiting(plan: Plan) -> Call | None:
    caller = plan.caller
    same = {"subject": caller.subject_id, "person": caller.person_id, "bundle": plan.tool.bundle_id, "parent": None}
    return Call.objects.filter(
        UNSETTLED, workspace=caller.workspace_id, fingerprint=plan.fingerprint, status__in=WAITING_ON_PEOPLE, **same
    ).first()
