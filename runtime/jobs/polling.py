"""Polling a job, and ending it. Due times are in PostgreSQL, so a job holds no worker while it waits."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.dispatch import receiver
from django.utils import timezone

from audit.catalogue import jobs as events
from foundation import jsontext, messages, tracing
from foundation.database import borrowed, persistently
from foundation.display import counted
from foundation.errors import Refusal
from registry.manifest import Workflow
from runtime.calls import authority, dispatch, finishing, leases
from runtime.calls.arguments import Opened
from runtime.calls.executors import Work
from runtime.calls.finishing import Ending
from runtime.calls.models import Call
from runtime.calls.states import Status
from runtime.jobs import steps
from runtime.jobs.models import Job
from runtime.sandbox.types import Outcome
from workspaces.actors import SYSTEM, record

TASK = "jobs.poll"
MAX_FAILURES_IN_A_ROW = 10


def pause_before_next(workflow: Workflow, polls: int, failures: int) -> float:
    """Seconds. They grow by a quarter each poll, to 8 intervals, and double with each failure, to 5 minutes more."""
    usual = workflow.interval_seconds * min(1.25 ** min(polls, 10), 8)
    return float(min(usual * 2**failures, usual + 300))


@transaction.atomic
def wake_due() -> None:
    unheard = Q(woken_at=None) | Q(woken_at__lte=Now() - dispatch.RESEND_AFTER)
    due = Job.objects.filter(unheard, due_at__lte=Now()).order_by("due_at").select_for_update(skip_locked=True)
    if job_ids := list(due.values_list("pk", flat=True)[:500]):
        Job.objects.filter(pk__in=job_ids).update(woken_at=Now())
        transaction.on_commit(lambda: messages.send(TASK, map(str, job_ids)))


@dataclass(frozen=True)
class _Poll:
    work: Work
    number: int


def poll(call_id: str) -> None:
    with leases.holding(call_id) as hold:
        if claimed := persistently(lambda: _claim(call_id, hold)):
            tracing.running(call_id, lambda: _run(claimed, hold), "poll job")


def _run(claimed: _Poll, hold: leases.Hold) -> None:
    work, workflow = claimed.work, steps.workflow_of(claimed.work)
    step = steps.run(work, workflow.poll)
    if persistently(lambda: _conclude(claimed, step)):
        assert workflow.finalize is not None
        last = steps.run(work, workflow.finalize)
        persistently(lambda: _finalized(work, replace(last, outcome=hold.explained(last.outcome))))


@borrowed()
@transaction.atomic
def _claim(call_id: str, hold: leases.Hold) -> _Poll | None:
    call = finishing.locked(Call.objects.filter(pk=call_id, status=Status.RUNNING, job__due_at__lte=Now()))
    if call is None:
        return None
    try:
        caller = authority.caller_of(call)
        authority.ruling_now(call, caller)
    except Refusal as refusal:
        finishing.end(call, Ending.lapsed(refusal))
        return None
    job, tool = call.job, authority.tool_of(call)
    arguments = Opened(b'{"taskId":%s}' % job.task_id.encode(), authority.opened_arguments(call).hidden)
    work = Work(
        call_id, call.workspace_id, caller.workspace_slug, caller.revision, call.subject_id, call.person_id,
        tool, call.bundle_id, arguments, hold.stop, watched=True,
    )  # fmt: skip
    if ending := _out_of_bounds(job, steps.workflow_of(work), polling=True):
        finishing.end(call, ending)
        return None
    # If this worker is lost, another poll falls due. One that is merely slow is outvoted by the later one.
    job.polls += 1
    job.due_at, job.woken_at = timezone.now() + steps.longest_poll(work), None
    job.save(update_fields=["polls", "due_at", "woken_at"])
    return _Poll(work, job.polls)


def _out_of_bounds(job: Job, workflow: Workflow, *, polling: bool) -> Ending | None:
    """A job gets one last poll at its deadline, so one that ended while the platform was down is not lost."""
    if job.polls >= workflow.max_polls:
        why = f"after {counted(workflow.max_polls, 'poll')}"
    elif not polling and job.deadline <= timezone.now():
        why = "by its deadline"
    else:
        return None
    return Ending.failure(
        Status.EXPIRED, Status.EXPIRED, f"The job had not ended {why}. Its provider may still finish it."
    )


@borrowed()
@transaction.atomic
def _conclude(claimed: _Poll, step: steps.Step) -> bool:
    """Record a poll and act on it. True if this worker is now to finalize."""
    work, workflow = claimed.work, steps.workflow_of(claimed.work)
    call = finishing.locked(Call.objects.filter(pk=work.call_id))
    assert call is not None
    job, state = call.job, step.at(workflow.state)
    step.record(call, events.JOB_POLLED, workflow, state=state)
    if job.due_at is None or job.polls != claimed.number:
        return False
    word = state if isinstance(state, str) else step.text_at(workflow.state)
    if 0 < len(word) <= steps.MAX_ID_LENGTH:
        job.state = step.text_at(workflow.state)
    job.failures = job.failures + 1 if state is None else 0
    pause = timedelta(seconds=pause_before_next(workflow, job.polls, job.failures))
    finalizing = word in workflow.succeeded and workflow.finalize is not None
    job.due_at = None if finalizing else min(timezone.now() + pause, job.deadline)
    job.save(update_fields=["state", "failures", "due_at"])
    if finalizing:  # It may have an effect, so it runs once, under a lease like any call.
        Call.objects.filter(pk=call.pk).update(due_at=Now() + leases.LEASE)
        record(call.workspace, events.JOB_FINALIZING, actor=SYSTEM, call=call.id, data={"action": workflow.finalize})
    elif word in workflow.succeeded:
        finishing.end(call, Ending.of(Outcome(result=_result(step, workflow)), work.tool))
    elif word in workflow.failed:
        finishing.end(call, Ending.failure(Status.FAILED, "tool_error", f"The provider reports the job as {word}."))
    elif job.failures >= MAX_FAILURES_IN_A_ROW:
        why = step.outcome.failure.message if step.outcome.failure else f"Its result has no state at {workflow.state}."
        finishing.end(
            call, Ending.failure(Status.OUTCOME_UNKNOWN, "tool_error", f"{job.failures} polls in a row failed. {why}")
        )
    elif ending := _out_of_bounds(job, workflow, polling=False):
        finishing.end(call, ending)
    return finalizing


def _result(step: steps.Step, workflow: Workflow) -> bytes | None:
    """What is at the `result` pointer, or else the step's whole result."""
    found = step.at(workflow.result)
    return step.outcome.result if found is None else jsontext.dumps(found)


@borrowed()
@transaction.atomic
def _finalized(work: Work, step: steps.Step) -> None:
    workflow = steps.workflow_of(work)
    call = finishing.locked(Call.objects.filter(pk=work.call_id))
    assert call is not None
    step.record(call, events.JOB_FINALIZED, workflow)
    outcome = Outcome(result=_result(step, workflow), failure=step.outcome.failure, logs=step.outcome.logs)
    finishing.end(call, Ending.of(replace(outcome, effect_unknown=step.outcome.effect_unknown), work.tool))


@receiver(finishing.ended)
def _stop_polling(call: Call, **_: Any) -> None:
    if call.durable:
        Job.objects.filter(call=call).update(due_at=None)
