"""Resolving a job whose outcome is unknown."""

from django.db import transaction

from audit.catalogue import jobs as events
from audit.models import Payload
from foundation.errors import Conflict, Invalid
from runtime.calls import authority
from runtime.calls.models import Call
from runtime.calls.services.calls import unresolved
from runtime.calls.states import Status
from runtime.jobs import starting
from workspaces.actors import Actor, record


@transaction.atomic
def attach_task(call: Call, task_id: str | int, *, actor: Actor, note: str = "") -> None:
    """Polling goes on with the provider's id that a person found. The start is not made again."""
    call = unresolved(call, actor)
    workflow = authority.tool_of(call).action.workflow
    if workflow is None:
        raise Conflict("This call is not a job.")
    if not Payload.objects.filter(event=call.arguments_event_id).exists():
        raise Conflict("This job's arguments have been erased, so its grant can't be checked. Close it with a note.")
    if not starting.is_task_id(task_id):
        raise Invalid("task_id: Give the provider's id, as text or a whole number.")
    if (
        call.outcome_event
        and call.outcome_event.log.events.filter(call=call.id, type=events.JOB_FINALIZING.name).exists()
    ):
        raise Conflict("This job's last step may have had its effect, and is not run again. Close it with a note.")
    call.status, call.finished_at, call.outcome_event, call.error_code, call.stop_reason = (
        Status.RUNNING,
        None,
        None,
        "",
        "",
    )
    call.save(update_fields=["status", "finished_at", "outcome_event", "error_code", "stop_reason"])
    record(call.workspace, events.JOB_ATTACHED, actor=actor, call=call.id, details={"task_id": task_id, "note": note})
    starting.begin_polling(call, workflow, task_id)
