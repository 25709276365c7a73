"""The sweeper: calls whose message was lost are sent again, and those whose worker died end as unknown."""

from django.db import connection, transaction
from django.db.models.functions import Now

from runtime.calls import dispatch, finishing
from runtime.calls.leases import LEASE
from runtime.calls.models import Call
from runtime.calls.states import Status

_AT_ONCE = 500

# One statement, so that no claim waits long for these rows, and with it the claims that share its batch.
_POSTPONE = f"""
    UPDATE calls_call SET due_at = now() + '{dispatch.RESEND_AFTER.seconds} seconds' WHERE id = ANY (ARRAY(
        SELECT id FROM calls_call WHERE status = 'queued' AND due_at <= now()
        ORDER BY due_at LIMIT {_AT_ONCE} FOR UPDATE SKIP LOCKED))
    RETURNING id, workspace_id, tool_id"""


def resend_unclaimed() -> None:
    with connection.cursor() as cursor:
        cursor.execute(_POSTPONE)
        dispatch.wake_workers(sorted(cursor.fetchall()))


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
