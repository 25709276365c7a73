"""Admitting a call: authenticate, find the grant, check the arguments, and commit the call with its event."""

import asyncio
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from cachetools import LRUCache
from django.db import transaction
from django.utils.crypto import salted_hmac

from audit import recording
from audit.catalogue import calls as events
from foundation import jsontext
from foundation.batching import Batcher, Row, Statement
from foundation.database import in_thread
from foundation.errors import Conflict, DatabaseDown, Refusal
from foundation.ids import new_id
from registry.grants.models import Mode
from registry.grants.policy import Ruling
from registry.implementations import Implementation
from runtime.approvals.services import ask_approval
from runtime.calls import dispatch, executors, selectors
from runtime.calls.arguments import Kept, check_and_keep
from runtime.calls.authority import Denied, Standing, standing_of
from runtime.calls.models import Call
from runtime.calls.reports import Report
from runtime.calls.states import Status
from workspaces import callers, credentials, revisions
from workspaces.callers import Caller

_ADMIT = Statement(f"""
    WITH given AS (
        SELECT * FROM json_to_recordset(%s) AS given(
            id uuid, workspace uuid, log_id uuid, revision bigint, valid_until timestamptz, status text,
            subject uuid, agent uuid, turn uuid, person uuid, token uuid, parent uuid,
            tool uuid, descriptor uuid, bundle uuid, grant_id uuid,
            hidden text, fingerprint text, idempotency_key text, due_in interval, {recording.EVENT_COLUMNS})
    ), stored AS (
        INSERT INTO calls_call (
            id, created_at, workspace_id, revision, valid_until, status, subject_id, agent_id, turn_id, person_id,
            token, parent_id, tool_id, descriptor_id, bundle_id, grant_id,
            arguments_event_id, hidden_arguments, fingerprint, idempotency_key, due_at)
        SELECT id, event_time, workspace, revision, valid_until, status, subject, agent, turn, person,
            token, parent, tool, descriptor, bundle, grant_id,
            event_id, hidden, fingerprint, idempotency_key, now() + due_in
        FROM given
        WHERE revision = (SELECT value FROM workspaces_revision WHERE workspace_id = given.workspace)
        ON CONFLICT DO NOTHING
        RETURNING id
    ), admitted AS (SELECT given.* FROM given JOIN stored USING (id)), {recording.insert_events("admitted")}
    SELECT event_id::text FROM admitted""")

_DUE_IN = f"{dispatch.RESEND_AFTER.total_seconds()} seconds"
_batcher = Batcher(_ADMIT, committed=lambda rows: dispatch.wake_workers(row["id"] for row in rows))
_standings: LRUCache[tuple[str, str | None, str], Standing] = LRUCache(20_000)
_standings_lock = threading.Lock()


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
    detached: bool = False


@dataclass(frozen=True)
class _Plan:
    submission: Submission
    caller: Caller
    tool: Implementation
    ruling: Ruling
    kept: Kept

    @classmethod
    def make(cls, submission: Submission, standing: Standing) -> "_Plan":
        now = datetime.now(UTC)
        # The schema is not shown to someone with no grant at all, and conditions see only valid arguments.
        tool, _ = standing.permit(None, now)
        kept = check_and_keep(submission.arguments, tool.input_schema)
        return cls(submission, standing.caller, *standing.permit(submission.arguments, now), kept)

    def row(self, fingerprint: str) -> Row:
        caller, tool, ruling = self.caller, self.tool, self.ruling
        data = {
            "tool": tool.name,
            "version": tool.version or None,
            "digest": tool.digest or None,
            "descriptor": tool.descriptor_id,
            "grant": ruling.grant_id,
            "mode": ruling.mode,
            "person": f"user:{caller.person_id}",
            "token": caller.token_id,
            "agent": caller.agent_id,
            "turn": caller.turn_id,
        }
        event = recording.draft(
            events.CALL_REQUESTED,
            actor=caller.ref,
            call=self.submission.id,
            person=caller.person_id,
            data=data,
            content=self.kept.recorded,
        )
        allowed = ruling.mode == Mode.ALLOW
        return event | {
            "id": self.submission.id,
            "workspace": caller.workspace_id,
            "log_id": caller.log_id,
            "revision": caller.revision,
            "valid_until": ruling.valid_until,
            "status": Status.QUEUED if allowed else Status.PENDING_APPROVAL,
            "subject": caller.subject_id,
            "agent": caller.agent_id,
            "turn": caller.turn_id,
            "person": caller.person_id,
            "token": caller.token_id,
            "tool": tool.tool_id,
            "descriptor": tool.descriptor_id,
            "bundle": tool.bundle_id,
            "grant_id": ruling.grant_id,
            "hidden": self.kept.encrypted,
            "fingerprint": fingerprint,
            "idempotency_key": self.submission.idempotency_key,
            "due_in": _DUE_IN if allowed else None,
        }

    def report(self, status: Status, approval_id: str | None = None) -> Report:
        tool = self.tool
        return Report(self.submission.id, status, tool.name, tool.version, tool.digest, approval_id=approval_id)


def _fingerprint(tool: Implementation, arguments: Any) -> str:
    """Equal for equal requests. It is keyed, so it gives away nothing of write-only or erased arguments."""
    request = jsontext.dumps([str(tool.tool_id), arguments], sort_keys=True)
    return salted_hmac("call fingerprint", request, algorithm="sha256").hexdigest()


async def admit(submission: Submission) -> Admitted:
    """An ordinary allowed call costs one shared statement. Any other is decided afresh, in a transaction."""
    key = (credentials.digest_of(submission.token), submission.workspace, submission.tool)
    with _standings_lock:
        standing = _standings.get(key)
    if standing and standing.caller.expires_at and standing.caller.expires_at > datetime.now(UTC):
        plan = None
        with suppress(Refusal):
            plan = _Plan.make(submission, standing)
        if plan and plan.ruling.mode == Mode.ALLOW and not executors.registered_for(plan.tool):
            row = plan.row(_fingerprint(plan.tool, submission.arguments) if submission.idempotency_key else "")
            if await asyncio.wrap_future(_batcher.submit(row)):
                return Admitted(plan.report(Status.QUEUED))
    standing, admitted = await in_thread(_admit_afresh, submission)
    with _standings_lock:
        _standings[key] = standing
    return admitted


def _admit_afresh(submission: Submission) -> tuple[Standing, Admitted]:
    caller = callers.identify(submission.token, submission.workspace)
    refusal: Refusal
    with transaction.atomic():
        # With the lock, the revision can't move on between the decision and the commit.
        revisions.lock(caller.workspace_id)
        if revisions.current(caller.workspace_id) != caller.revision:
            caller = callers.identify(submission.token, submission.workspace)
        standing = standing_of(caller, submission.tool)
        try:
            with transaction.atomic():
                return standing, _repeated(submission, standing) or _store(_Plan.make(submission, standing), standing)
        except DatabaseDown:
            raise
        except Refusal as error:
            refusal = error
            _record_refusal(submission, standing, refusal)
    raise refusal


def _repeated(submission: Submission, standing: Standing) -> Admitted | None:
    """The earlier call with this idempotency key, if there is one."""
    key = submission.idempotency_key
    first = Call.objects.filter(subject=standing.caller.subject_id, idempotency_key=key).first() if key else None
    if first is None:
        return None
    if standing.tool is None or first.fingerprint != _fingerprint(standing.tool, submission.arguments):
        raise Conflict("This Idempotency-Key was used for a different request.", code="idempotency_conflict")
    executor = executors.registered_for(standing.tool)
    return Admitted(selectors.report_of(first.id), bool(executor and executor.detached))


def _store(plan: _Plan, standing: Standing) -> Admitted:
    submission = plan.submission
    fingerprint = _fingerprint(plan.tool, submission.arguments)
    if executor := executors.registered_for(plan.tool):
        plan = _on_terms(plan, executor.terms(plan.caller, plan.tool, submission.arguments, fingerprint))
    row = plan.row(fingerprint)
    if _ADMIT.run(row) is None:
        raced = _repeated(submission, standing)
        assert raced is not None
        return raced
    if plan.ruling.mode == Mode.ALLOW:
        transaction.on_commit(lambda: dispatch.wake_workers([submission.id]))
        return Admitted(plan.report(Status.QUEUED), bool(executor and executor.detached))
    request = ask_approval(
        UUID(submission.id), plan.caller, plan.tool, UUID(row["event_id"]), independent=plan.ruling.independent
    )
    Call.objects.filter(pk=submission.id).update(request=request)
    return Admitted(plan.report(Status.PENDING_APPROVAL, str(request.id)))


def _on_terms(plan: _Plan, terms: executors.Terms) -> _Plan:
    tool, ruling = plan.tool, plan.ruling
    if terms.bundle_id:
        tool = replace(tool, bundle_id=terms.bundle_id, version=terms.version, digest=terms.digest)
    mode = Mode.ASK if terms.ask else ruling.mode
    return replace(
        plan, tool=tool, ruling=replace(ruling, mode=mode, independent=ruling.independent or terms.independent)
    )


def _record_refusal(submission: Submission, standing: Standing, refusal: Refusal) -> None:
    """The arguments are left out: without a valid schema, nothing says which of them are secret."""
    caller = standing.caller
    ruling = refusal.ruling if isinstance(refusal, Denied) else None
    data = {
        "reason": ruling.reason if ruling else refusal.code,
        "tool": standing.tool and standing.tool.name,
        "grant": ruling and ruling.grant_id,
        "person": f"user:{caller.person_id}",
        "token": caller.token_id,
    }
    details = {"name": submission.tool[:300].encode(errors="replace").decode(), "message": refusal.message}
    recording.record(
        caller.log_id, events.CALL_DENIED, actor=caller.ref, person=caller.person_id, data=data, details=details
    )
