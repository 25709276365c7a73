"""Running one of a workflow's private actions, and reading and recording what it says."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from jsonpointer import JsonPointerException, resolve_pointer

from audit.catalogue import EventType
from foundation import jsontext
from foundation.database import borrowed, persistently
from registry import bundles
from registry.manifest import Action, Workflow
from runtime.calls import finishing, sandboxed
from runtime.calls.executors import Work
from runtime.calls.models import Call
from runtime.jobs.models import Job
from runtime.sandbox.types import ErrorCode, Limits, Outcome
from workspaces.actors import SYSTEM, record

MAX_ID_LENGTH = 2000


def workflow_of(work: Work) -> Workflow:
    assert work.tool.action.workflow is not None
    return work.tool.action.workflow


def _action(work: Work, action_id: str) -> Action:
    assert work.tool.bundle_id is not None
    with borrowed():
        action = bundles.manifest_of(work.tool.bundle_id).action(action_id)
    assert action is not None
    return action


def longest_poll(work: Work) -> timedelta:
    wall_ms = _action(work, workflow_of(work).poll).limits.get("wall_ms", Limits.wall_ms)
    return timedelta(milliseconds=wall_ms, seconds=5)


@dataclass(frozen=True)
class Step:
    action: str
    digest: str
    outcome: Outcome

    def at(self, pointer: str | None) -> Any:
        """None if the step failed, or its result has nothing there."""
        if pointer is None or self.outcome.result is None:
            return None
        try:
            return resolve_pointer(jsontext.loads(self.outcome.result), pointer)
        except JsonPointerException:
            return None

    def text_at(self, pointer: str | None) -> str:
        value = self.at(pointer)
        return "" if value is None else jsontext.dumps(value).decode()

    def record(self, call: Call, kind: EventType, workflow: Workflow, **seen: Any) -> None:
        """Log the step, charge its usage, and point the job at its receipt, if it has one."""
        seen["receipt"] = self.at(workflow.receipt)
        failure = self.outcome.failure
        data, details = finishing.activity(self.outcome)
        data |= {"action": self.action, "digest": self.digest, "error": failure and failure.code}
        details |= {
            key: value for key, value in {**seen, "message": failure and failure.message}.items() if value is not None
        }
        event = record(
            call.workspace, kind, actor=SYSTEM, call=call.id, person=call.person_id, data=data, details=details
        )
        finishing.add_usage(call, self.outcome.usage)
        if seen["receipt"] is not None:
            Job.objects.filter(call=call).update(receipt_event=event)


def run(work: Work, action_id: str) -> Step:
    """`work` is the job's call, with the arguments for this step."""
    tool = replace(work.tool, action=persistently(lambda: _action(work, action_id)))
    if problems := tool.input_schema.problems(jsontext.loads(work.arguments.text), f"arguments of {action_id}"):
        return Step(action_id, tool.digest, finishing.failed(Outcome(), ErrorCode.TOOL_ERROR, problems))
    outcome = sandboxed.run(replace(work, tool=tool))
    if outcome.input_request:
        outcome = finishing.failed(outcome, ErrorCode.INVALID_RESULT, "A step of a workflow can't ask a person.")
    return Step(action_id, tool.digest, finishing.checked(outcome, tool))


def may_have_acted(outcome: Outcome) -> bool:
    """Did a request that changes something reach the provider, and get anything but a plain refusal?"""
    return outcome.effect_unknown or any(
        made.changes and (made.unanswered or (made.status is not None and not 400 <= made.status < 500))
        for made in outcome.exchanges
    )
