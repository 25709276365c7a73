"""Admitting a call: authenticate, find the grant, check the arguments and budgets, and commit it with its event."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import transaction

from foundation.batching import Batcher, Row
from foundation.database import in_thread
from foundation.errors import Conflict, DatabaseDown, Refusal
from foundation.ids import new_id
from registry.grants.models import Mode
from runtime.calls import backlog, budgets, dispatch, executors, opening, selectors, standings
from runtime.calls.authority import Standing, record_refusal
from runtime.calls.models import UNSETTLED, Call, Purpose
from runtime.calls.opening import Admitted
from runtime.calls.plans import Plan, fingerprint_of
from runtime.calls.states import OPEN, WAITING_ON_PEOPLE, Status
from runtime.calls.storing import STORE, STORE_AND_COUNT
from workspaces import revisions


def _wake_workers(rows: list[Row]) -> None:
    dispatch.wake_workers(map(dispatch.hint_in, rows))


_batchers = {statement: Batcher(statement, _wake_workers) for statement in (STORE, STORE_AND_COUNT)}


@dataclass(frozen=True)
class Submission:
    token: str = field(repr=False)
    workspace: str | None
    """None for the token's own."""
    tool: str
    arguments: Any = field(repr=False)
    idempotency_key: str = ""
    id: str = field(default_factory=lambda: str(new_id()))

    @property
    def asking(self) -> tuple[str, str | None, str]:
        """Who asks, where, and for which tool."""
        return self.token, self.workspace, self.tool


async def admit(submission: Submission) -> Admitted:
    """An ordinary allowed call costs one shared statement. Any other is decided under its workspace's lock."""
    standing = standings.remembered(*submission.asking)
    plan = standing and _ordinary(submission, standing)
    if plan and await _stored(plan):
        return Admitted(plan.report(Status.QUEUED))
    if plan or not standing:
        fresh = await in_thread(standings.current, *submission.asking)
        changed, standing = not standing or standing.caller != fresh.caller, fresh
        if changed and (plan := _ordinary(submission, standing)) and await _stored(plan):
            return Admitted(plan.report(Status.QUEUED))
    return await in_thread(admit_now, submission, standing.caller.workspace_id)


def _ordinary(submission: Submission, standing: Standing) -> Plan | None:
    if not budgets.only_count(standing.budgets) or backlog.is_full(standing.caller.workspace_id):
        return None
    with suppress(Refusal, BlockingIOError):  # The latter: checking these arguments would stall the event loop.
        plan = _permitted(submission, standing)
        if plan.ruling.mode == Mode.ALLOW and not executors.registered_for(plan.tool):
            return plan
    return None


def _permitted(submission: Submission, standing: Standing) -> Plan:
    fields = {"idempotency_key": submission.idempotency_key, "budgets": standing.budgets}
    return Plan.permitted(submission.id, standing, submission.arguments, **fields)


async def _stored(plan: Plan) -> bool:
    return bool(await asyncio.wrap_future(_batchers[plan.statement].submit(plan.row(unexamined=True))))


def admit_now(submission: Submission, workspace_id: UUID) -> Admitted:
    """Decide under the lock of the workspace that the submission is for."""
    with transaction.atomic():
        revisions.lock(workspace_id)
        standing = standings.current(*submission.asking)
        try:
            with transaction.atomic():
                return _same_key(submission, standing) or _open(submission, standing)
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
    plan = _permitted(submission, standing)
    opening.add_terms(plan)
    # A key says that this is a request of its own, however like another it looks.
    if not submission.idempotency_key and (waiting := _still_waiting(plan)):
        return _again(waiting)
    backlog.check(plan)
    budgets.check_room(plan.budgets, starting=plan.ruling.mode == Mode.ALLOW)
    plan.watched = bool(budgets.meter_cpu(plan.budgets))
    # None if another request with this key was stored by the shared statement just now.
    admitted = opening.open_call(plan) or _same_key(submission, standing)
    assert admitted is not None
    return admitted


def _still_waiting(plan: Plan) -> Call | None:
    caller = plan.caller
    same = {"subject": caller.subject_id, "person": caller.person_id, "bundle": plan.tool.bundle_id, "parent": None}
    return Call.objects.filter(
        UNSETTLED, workspace=caller.workspace_id, fingerprint=plan.fingerprint, status__in=WAITING_ON_PEOPLE, **same
    ).first()
