"""Ending a call: its outcome, its usage and its event are committed together."""

from dataclasses import asdict, dataclass, replace
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import BigIntegerField, F, QuerySet, Value
from django.db.models.functions import Greatest
from django.dispatch import Signal

from audit import recording
from audit.catalogue import calls as events
from foundation import jsontext
from foundation.batching import Batcher, Row, Statement
from foundation.database import borrowed, persistently
from foundation.errors import Invalid, Refusal
from registry.implementations import Implementation
from runtime.calls import budgets, replies
from runtime.calls.executors import Work
from runtime.calls.models import Call
from runtime.calls.reports import Report, outcome_json
from runtime.calls.states import Status, leading_to
from runtime.sandbox.types import ErrorCode, Failure, Outcome, Usage
from workspaces import revisions
from workspaces.actors import SYSTEM, record

# With joins, a plan made while the table was small could read all of a workspace's calls to find one.
THE_GIVEN_CALLS = "c.id = event_call AND c.id = ANY (ARRAY(SELECT event_call FROM given))"
ITS_LOG = "(SELECT log_id FROM workspaces_workspace WHERE id = c.workspace_id)"

_FINISH = Statement(f"""
    WITH given AS (
        SELECT * FROM json_to_recordset(%s) AS given(
            status text, sources text[], error_code text,
            cpu_us bigint, wall_us bigint, peak_memory_bytes bigint, network_bytes bigint, {recording.EVENT_COLUMNS})
    ), finished AS (
        UPDATE calls_call AS c
        SET status = given.status, error_code = given.error_code, finished_at = event_time, outcome_event_id = event_id,
            due_at = NULL, hidden_arguments = '', cpu_us = c.cpu_us + given.cpu_us, wall_us = c.wall_us + given.wall_us,
            peak_memory_bytes = greatest(c.peak_memory_bytes, given.peak_memory_bytes),
            network_bytes = c.network_bytes + given.network_bytes
        FROM given
        WHERE {THE_GIVEN_CALLS} AND c.status = ANY (sources)
        RETURNING {ITS_LOG}, c.person_id AS event_person, event_id, event_type, event_time, event_actor, event_call,
            event_line, details_salt, details, content_salt, content
    ), {recording.insert_events("finished")}
    SELECT event_id::text FROM finished""")

WORKER_LOST = "worker_lost"

_batcher = Batcher(_FINISH)

ended = Signal()
"""Sent with `call`, `ending`, `event` and `actor` in the transaction that ends a watched call."""


@dataclass(frozen=True)
class Ending:
    status: Status
    outcome: Outcome
    digest: str = ""
    """Of the code that ran, if any did."""

    @classmethod
    def failure(cls, status: Status, code: str, message: str) -> "Ending":
        return cls(status, Outcome(failure=Failure(code, message)))

    @classmethod
    def lapsed(cls, refusal: Refusal) -> "Ending":
        return cls.failure(Status.FAILED, "revoked", f"The call's authority has lapsed. {refusal.message}")

    @classmethod
    def stopped(cls, reason: str) -> "Ending":
        """`reason` is `cancelled` or `revoked`."""
        if reason == Status.CANCELLED:
            return cls.failure(Status.CANCELLED, reason, "The call was cancelled.")
        return cls.failure(Status.FAILED, reason, "The call was stopped, because its code was withdrawn.")

    @classmethod
    def of(cls, outcome: Outcome, tool: Implementation) -> "Ending":
        """How a run's outcome ends its call. The result is checked against the tool's schema."""
        outcome = checked(outcome, tool)
        if outcome.effect_unknown:
            return cls(Status.OUTCOME_UNKNOWN, outcome, tool.digest)
        if outcome.failure and outcome.failure.code == Status.CANCELLED:
            return cls(Status.CANCELLED, outcome, tool.digest)
        return cls(Status.FAILED if outcome.failure else Status.SUCCEEDED, outcome, tool.digest)

    def content(self) -> bytes:
        failure = self.outcome.failure
        error = failure and {key: value for key, value in asdict(failure).items() if value is not None}
        return outcome_json(self.outcome.result, error or None, self.outcome.logs)

    def row(self, call_id: UUID | str, content: bytes, actor: str) -> Row:
        outcome = self.outcome
        data, details = activity(outcome)
        error_code = outcome.failure.code if outcome.failure else ""
        data |= {"status": self.status, "error": error_code or None, "digest": self.digest or None}
        event = recording.draft(
            events.CALL_FINISHED, actor=actor, call=call_id, data=data, details=details, content=content
        )
        return (
            event
            | vars(outcome.usage)
            | {"status": self.status, "sources": leading_to(self.status), "error_code": error_code}
        )


def activity(outcome: Outcome) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a run used and reached, as an event's data and details. Paths are details: they may name people."""
    requests = [{key: value for key, value in vars(made).items() if key != "path"} for made in outcome.exchanges]
    data = {"usage": vars(outcome.usage), "requests": requests or None, "secrets": outcome.secrets_read or None}
    return data, {"paths": [made.path for made in outcome.exchanges]} if requests else {}


def failed(outcome: Outcome, code: str, message: str) -> Outcome:
    return replace(outcome, result=None, input_request=None, failure=Failure(code, message))


def checked(outcome: Outcome, tool: Implementation) -> Outcome:
    """The outcome, or a failure if its result can't be recorded or does not fit the tool's schema."""
    if outcome.result is None:
        return outcome
    try:
        value = jsontext.loads(outcome.result)
        result = jsontext.dumps(value)
    except Invalid as error:
        return failed(outcome, ErrorCode.INVALID_RESULT, f"result: {error}")
    if tool.output_schema and (problems := tool.output_schema.problems(value, "result")):
        return failed(outcome, ErrorCode.INVALID_RESULT, problems)
    return outcome if result == outcome.result else replace(outcome, result=result)


def finish(work: Work, ending: Ending) -> None:
    """End a call that this worker ran."""
    if work.watched:
        finish_under_lock(work.call_id, ending)
        return
    content = ending.content()
    row = ending.row(work.call_id, content, recording.SYSTEM)
    if not persistently(lambda: _batcher.run(row)):
        finish_under_lock(work.call_id, ending)
        return
    tool = work.tool
    if tool.bundle_id == work.bundle_id:
        report = Report(
            work.call_id, ending.status, tool.name, tool.version, tool.digest, content, ending.outcome.usage
        )
        replies.announce(work.call_id, report)
    else:
        replies.announce(work.call_id)


def finish_under_lock(call_id: str, ending: Ending) -> None:
    persistently(lambda: _finish_locked(call_id, ending))


@borrowed()
@transaction.atomic
def _finish_locked(call_id: str, ending: Ending) -> None:
    call = locked(Call.objects.filter(pk=call_id))
    if call and not end(call, ending) and call.error_code == WORKER_LOST:
        # The call stays unknown, since its caller was told so. What it did is evidence for whoever resolves it.
        data, details = activity(ending.outcome)
        data |= {"status": ending.status, "digest": ending.digest or None}
        fields = {"call": call.id, "person": call.person_id, "data": data, "details": details}
        record(call.workspace, events.CALL_REPORTED_LATE, actor=SYSTEM, content=ending.content(), **fields)
        add_usage(call, ending.outcome.usage)


def locked(wanted: QuerySet[Call]) -> Call | None:
    """The one call wanted, if it is still so once its workspace and then its row are locked."""
    workspace_id = wanted.values_list("workspace", flat=True).first()
    if workspace_id is None:
        return None
    revisions.lock(workspace_id)
    return wanted.select_for_update(of=["self"]).first()


def end(call: Call, ending: Ending, *, actor: str = recording.SYSTEM) -> bool:
    """End a call under its workspace's lock. False if its state does not lead to this ending."""
    row = ending.row(call.id, ending.content(), actor)
    if _FINISH.run(row) is None:
        return False
    budgets.charge(call, ending.outcome.usage.cpu_us)
    ended.send(Call, call=call, ending=ending, event=UUID(row["event_id"]), actor=actor)
    replies.announce_on_commit(call.id)
    return True


def add_usage(call: Call, usage: Usage) -> None:
    """For a run that does not end its call. It needs the workspace's lock."""
    Call.objects.filter(pk=call.id).update(
        cpu_us=F("cpu_us") + usage.cpu_us,
        wall_us=F("wall_us") + usage.wall_us,
        network_bytes=F("network_bytes") + usage.network_bytes,
        peak_memory_bytes=Greatest("peak_memory_bytes", Value(usage.peak_memory_bytes, BigIntegerField())),
    )
    budgets.charge(call, usage.cpu_us)
