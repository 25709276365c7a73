"""The sweeper: calls whose message was lost are sent again, and those whose worker died end as unknown."""

from django.db import connection, transaction
from django.db.models.functions import Now

from runtime.calls import dispatch, finishing
from runtime.calls.leases import LEASE
from runtime.calls.models import Call
from runtime.calls.states import Status

_AT_ONCE = 500


@transaction.atomic
def resend_unclaimed() -> None:
    due = Call.objects.filter(status=Status.QUEUED, due_at__lte=Now()).order_by("due_at")
    call_ids = list(due.select_for_update(skip_locked=True).values_list("pk", flat=True)[:_AT_ONCE])
    if call_ids:
        Call.objects.filter(pk__in=call_ids).update(due_at=Now() + dispatch.RESEND_AFTER)
        dispatch.wake_on_commit(call_ids)


def end_abandoned() -> None:
    lapsed = Call.objects.filter(status=Status.RUNNING, due_at__lte=Now())
    call_ids = list(lapsed.values_list("pk", flat=True)[:_AT_ONCE])
    if not call_ids or _database_just_started():
        return
    message = "The worker was lost while it ran this call, which may have had its effect. It will not be run again."
    for call_id in call_ids:
        with transaction.atomic():
            if call := finishing.locked(lapsed.filter(pk=call_id)):
                finishing.end(call, finishing.Ending.failure(Status.OUTCOME_UNKNOWN, finishing.WORKER_LOST, message))


def _database_just_started() -> bool:
    """Live workers could renew no lease while it was down, so they get a moment to."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT now() - pg_postmaster_start_time()")
        return bool(cursor.fetchone()[0] < LEASE / 3)
