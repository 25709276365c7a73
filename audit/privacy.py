"""Removing payloads, by age or by person. Events and leaves stay, and so every proof still holds."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from audit import recording, selectors, sql
from audit.access import Reader
from audit.catalogue import log as events
from audit.models import Export, Log, Payloads
from audit.signals import person_erased
from foundation.display import counted
from foundation.errors import Conflict
from foundation.ids import first_id_at

_BATCH = 20_000

# A worker and an approver read an open call's arguments from its payloads.
_OPEN = """(e.call IS NOT NULL AND (
    SELECT bool_or(type = 'call.requested') AND NOT bool_or(type = 'call.finished')
    FROM audit_event WHERE call = e.call))"""
_EXPIRE = f"""
    WITH batch AS (
        SELECT id, call FROM audit_event WHERE log_id = %s AND id >= %s AND id < %s ORDER BY id LIMIT {_BATCH}
    ), old AS (
        SELECT id, {_OPEN} AS open FROM batch AS e WHERE (SELECT true FROM audit_payload WHERE event_id = e.id)
    ), removed AS (
        DELETE FROM audit_payload WHERE event_id = ANY (ARRAY(SELECT id FROM old WHERE NOT open)) RETURNING 1)
    SELECT (SELECT count(*) FROM removed), (SELECT id FROM old WHERE open ORDER BY id LIMIT 1),
        (SELECT id FROM batch ORDER BY id OFFSET {_BATCH - 1})"""
# Their own payloads, those of events about them, and those of the invitations that they took up.
_ERASE = f"""
    WITH about AS MATERIALIZED (
        SELECT id, line::json -> 'data' ->> 'invitation' AS invitation FROM audit_event
        WHERE log_id = %(log)s AND strpos(line, %(subject)s) > 0
    ), invited AS (
        SELECT id FROM audit_event WHERE log_id = %(log)s AND type LIKE 'invitation.%%'
            AND line::json -> 'data' ->> 'invitation' IN (SELECT invitation FROM about)
    ), theirs AS (
        SELECT id, call, {_OPEN} AS open FROM audit_event AS e JOIN audit_payload AS p ON p.event_id = e.id
        WHERE log_id = %(log)s
            AND (p.person = %(person)s OR id IN (SELECT id FROM about UNION ALL SELECT id FROM invited))
    ), removed AS (DELETE FROM audit_payload WHERE event_id IN (SELECT id FROM theirs) RETURNING 1)
    SELECT (SELECT count(*) FROM removed), ARRAY(SELECT DISTINCT call FROM theirs WHERE open ORDER BY call)"""


@transaction.atomic
def set_retention(
    manager: Reader, *, retention_days: int | None = None, legal_hold: bool | None = None, reason: str = ""
) -> Log:
    log = selectors.locked(manager.log.id)
    before = {"retention_days": log.retention_days, "legal_hold": log.legal_hold}
    log.retention_days = retention_days or log.retention_days
    log.legal_hold = log.legal_hold if legal_hold is None else legal_hold
    after = {"retention_days": log.retention_days, "legal_hold": log.legal_hold}
    if after != before:
        log.save(update_fields=list(after))
        manager.record(events.RETENTION_CHANGED, data={"before": before, "after": after}, details={"reason": reason})
    return log


@transaction.atomic
def erase_person(manager: Reader, person_id: UUID, *, reason: str = "") -> int:
    """All or nothing. Returns how many payloads were removed."""
    log, person = selectors.locked(manager.log.id), f"user:{person_id}"
    if log.legal_hold:
        raise Conflict("This log is under a legal hold, so nothing can be erased.", code="legal_hold")
    [(count, still_open)] = sql.rows(_ERASE, {"log": log.id, "person": person_id, "subject": f'"subject":"{person}"'})
    if still_open:
        raise Conflict(
            f"This person has {counted(len(still_open), 'call')} still open, such as {still_open[0]}."
            " Let them end or cancel them, then erase again.",
            code="calls_open",
        )
    person_erased.send(Log, log_id=log.id, person_id=person_id, actor=manager.actor)
    delivered = Export.objects.filter(log=log, schedule__isnull=False).exclude(payloads=Payloads.NONE)
    schedules = list(delivered.values_list("schedule", flat=True).distinct())
    data = {"person": person, "count": count, "schedules": schedules}
    manager.record(events.PAYLOADS_ERASED, data=data, details={"reason": reason})
    return int(count)


def expire_all() -> None:
    now = timezone.now()
    for log in Log.objects.filter(legal_hold=False):
        if log.created_at < now - timedelta(days=log.retention_days):
            expire(log.id, now)


def expire(log_id: UUID, now: datetime) -> None:
    """Remove the payloads that are too old at `now`. Those of an open call wait for its end."""
    position: UUID | None = None
    held_back = None
    while True:
        with transaction.atomic():
            log = selectors.locked(log_id)
            if log.legal_hold:
                return
            before = now - timedelta(days=log.retention_days)
            bound = first_id_at(before)
            [(count, first_open, position)] = sql.rows(_EXPIRE, [log_id, position or log.expired_before, bound])
            held_back = held_back or first_open
            Log.objects.filter(pk=log_id).update(expired_before=held_back or position or bound)
            if count:
                data = {"count": count, "before": before, "retention_days": log.retention_days}
                recording.record(log_id, events.PAYLOADS_EXPIRED, actor=recording.SYSTEM, data=data)
        if position is None:
            return
