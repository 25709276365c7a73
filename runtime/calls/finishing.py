"""Ending a call: its outcome, its usage and its event are committed together."""

from dataclasses import asdict, dataclass, replace
from typing import Any
from uuid import UUID

from audit import recording
from audit.catalogue import calls as events
from foundation import jsontext
from foundation.batching import Batcher, Row, Statement
from foundation.database import persistently
from foundation.errors import Invalid
from registry.implementations import Implementation
from runtime.calls import replies
from runtime.calls.executors import Work
from runtime.calls.reports import Report, outcome_json
from runtime.calls.states import Status, leading_to
from runtime.sandbox.types import ErrorCode, Failure, Outcome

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
        FROM given, workspaces_workspace AS w
        WHERE c.id = event_call AND c.status = ANY (sources) AND w.id = c.workspace_id
        RETURNING w.log_id, c.person_id AS event_person, event_id, event_type, event_time, event_actor, event_call,
            event_line, details_salt, details, content_salt, content
    ), {recording.insert_events("finished")}
    SELECT event_id::text FROM finished""")

_batcher = Batcher(_FINISH)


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
    content = ending.content()
    row = ending.row(work.call_id, content, recording.SYSTEM)
    if not persistently(lambda: _batcher.submit(row).result()):
        return
    tool = work.tool
    if tool.bundle_id == work.bundle_id:
        report = Report(
            work.call_id, ending.status, tool.name, tool.version, tool.digest, content, ending.outcome.usage
        )
        replies.announce(work.call_id, report)
    else:
        replies.announce(work.call_id)


def end(call_id: UUID, ending: Ending, *, actor: str = recording.SYSTEM) -> bool:
    """End a call in the current transaction. False if its state does not lead to this ending."""
    if _FINISH.run(ending.row(call_id, ending.content(), actor)) is None:
        return False
    replies.announce_on_commit(call_id)
    return True
