"""Starting a job: the one request that may be paid for. It is made once, under the call's own claim."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from audit.catalogue import jobs as events
from foundation import jsontext
from foundation.database import borrowed, persistently
from registry.implementations import Implementation
from registry.manifest import Workflow
from runtime.calls import finishing, replies
from runtime.calls.executors import Terms, Work
from runtime.calls.models import Call
from runtime.calls.states import Status
from runtime.jobs import steps
from runtime.jobs.models import Job
from runtime.sandbox.types import ErrorCode, Outcome
from workspaces.callers import Caller


class Starter:
    """The executor of every action that has a workflow."""

    durable = True

    def terms(self, caller: Caller, tool: Implementation, arguments: dict[str, Any]) -> Terms:
        return Terms()

    def run(self, work: Work) -> Outcome | None:
        workflow = steps.workflow_of(work)
        step = steps.run(work, workflow.start)
        if is_task_id(step.at(workflow.task_id)):
            persistently(lambda: _confirm(work, step))
            return None
        outcome = step.outcome
        if outcome.failure is None:
            message = (
                f"The result of {workflow.start} has no provider's id at {workflow.task_id}. "
                f"An id is an integer, or text of up to {steps.MAX_ID_LENGTH} characters."
            )
            outcome = finishing.failed(outcome, ErrorCode.INVALID_RESULT, message)
        return replace(outcome, effect_unknown=steps.may_have_acted(outcome))


def is_task_id(value: Any) -> bool:
    return type(value) in (str, int) and 0 < len(str(value)) <= steps.MAX_ID_LENGTH


@borrowed()
@transaction.atomic
def _confirm(work: Work, step: steps.Step) -> None:
    call = finishing.locked(Call.objects.filter(pk=work.call_id, job=None))
    if call is None:
        return
    workflow = steps.workflow_of(work)
    task_id = step.at(workflow.task_id)
    # If the call was given up for lost meanwhile, the id is still kept for whoever resolves it.
    begin_polling(call, workflow, task_id)
    step.record(call, events.JOB_STARTED, workflow, task_id=task_id)
    if call.stop_reason:
        finishing.end(call, finishing.Ending.stopped(call.stop_reason))


def begin_polling(call: Call, workflow: Workflow, task_id: str | int) -> None:
    """From here the call holds no lease: polls can be repeated, so a lost worker costs only time."""
    now = timezone.now()
    fresh = {
        "task_id": jsontext.dumps(task_id).decode(),
        "polls": 0,
        "failures": 0,
        "deadline": now + timedelta(seconds=workflow.deadline_seconds),
        "due_at": now + timedelta(seconds=workflow.interval_seconds) if call.status == Status.RUNNING else None,
    }
    Job.objects.update_or_create(call=call, defaults=fresh)
    Call.objects.filter(pk=call.pk).update(due_at=None)
    replies.announce_on_commit(call.id)
