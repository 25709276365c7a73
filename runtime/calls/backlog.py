"""Bounds on what may wait, so that an overloaded workspace is told to come back later."""

from uuid import UUID

from django.conf import settings
from django.db.models import Count

from foundation.errors import Overloaded
from registry.grants.models import Mode
from runtime.approvals.models import Request, RequestStatus
from runtime.calls.models import Call
from runtime.calls.plans import Plan
from runtime.calls.states import Status

MAX_QUEUED = settings.ENV.int("TOOLCRIB_MAX_QUEUED_CALLS", 5000)
MAX_PENDING_PER_SUBJECT = 2000

_full: set[UUID] = set()


def measure() -> None:
    """A web process calls this every second, which spares each call a count."""
    queued = Call.objects.filter(due_at__isnull=False, status=Status.QUEUED).values("workspace")
    full = set(queued.annotate(count=Count("*")).filter(count__gte=MAX_QUEUED).values_list("workspace", flat=True))
    _full.symmetric_difference_update(_full ^ full)


def is_full(workspace_id: UUID) -> bool:
    return workspace_id in _full


def check(plan: Plan) -> None:
    caller = plan.caller
    if is_full(caller.workspace_id):
        raise Overloaded(f"This workspace has {MAX_QUEUED} calls waiting to run.", retry_after=2)
    pending = Request.objects.filter(
        workspace=caller.workspace_id, subject=caller.subject_id, status=RequestStatus.PENDING
    )
    if plan.ruling.mode == Mode.ASK and pending.count() >= MAX_PENDING_PER_SUBJECT:
        raise Overloaded(f"You have {MAX_PENDING_PER_SUBJECT} calls waiting for people.", retry_after=60)
