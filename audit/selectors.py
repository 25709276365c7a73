"""Reading the log."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery

from audit import sql
from audit.access import Reader
from audit.models import ROUTINE, Event, Head, Leaf, Log, Payload, Schedule
from foundation.ids import first_id_at

# An event's id is drawn a moment before its time.
_SLACK = timedelta(minutes=1)


def events(reader: Reader) -> QuerySet[Event]:
    return Event.objects.filter(log=reader.log)


def described(found: QuerySet[Event]) -> QuerySet[Event]:
    """With `details`, and `index` once sealed."""
    # As subqueries, these are read for the rows that are shown. A join may be planned over the whole log.
    return found.annotate(
        details=Subquery(Payload.objects.filter(event=OuterRef("pk")).values("details")),
        index=Subquery(Leaf.objects.filter(event=OuterRef("pk")).values("index")),
    )


def of_type(found: QuerySet[Event], *names: str) -> QuerySet[Event]:
    """Says in so many words that the index by type has them, where it does."""
    typed = found.filter(type__in=names) if len(names) != 1 else found.filter(type=names[0])
    return typed if set(names) & set(ROUTINE) else typed.exclude(type__in=ROUTINE)


def during(found: QuerySet[Event], since: datetime | None, until: datetime | None) -> QuerySet[Event]:
    if since:
        found = found.filter(time__gte=since, id__gte=first_id_at(since, -_SLACK))
    if until:
        found = found.filter(time__lt=until, id__lt=first_id_at(until, _SLACK))
    return found


def requests_of(log_id: UUID, calls: set[Any]) -> dict[str, Event]:
    """Each call's `call.requested`."""
    query = """
        SELECT e.* FROM unnest(%s::uuid[]) AS wanted(call),
            LATERAL (SELECT * FROM audit_event WHERE call = wanted.call OFFSET 0) AS e
        WHERE log_id = %s AND type = 'call.requested'"""
    return {str(event.call): event for event in Event.objects.raw(query, [list(calls - {None}), log_id])}


def locked(log_id: UUID) -> Log:
    """Until the transaction ends, no other can change the log's settings, remove its payloads or sign its review."""
    return Log.objects.select_for_update(no_key=True).get(pk=log_id)


def head(log_id: UUID) -> Head:
    return Head.objects.filter(pk=log_id).first() or Head(log_id=log_id)


def sealing_lag(log_id: UUID | None = None) -> float:
    """The age in seconds of the oldest event that waits to be sealed, in one log or in any."""
    query = "SELECT extract(epoch FROM clock_timestamp() - min(time))::float8 FROM audit_unsealed"
    [(lag,)] = sql.rows(f"{query} WHERE log_id = %s", [log_id]) if log_id else sql.rows(query)
    return max(0.0, lag or 0.0)


def alarms() -> QuerySet[Head]:
    return Head.objects.exclude(alarm="")


def failing_schedules() -> QuerySet[Schedule]:
    return Schedule.objects.filter(enabled=True, failures__gt=0)


@dataclass(frozen=True)
class Status:
    origin: str | None
    size: int
    checkpoint: str
    sealed_at: datetime | None
    lag_seconds: float
    checked_at: datetime | None
    alarm: str | None
    halted: bool
    failing_schedules: int


def status(log_id: UUID) -> Status:
    state = head(log_id)
    origin = state.checkpoint.partition("\n")[0] or None
    return Status(
        origin,
        state.size,
        state.checkpoint,
        state.sealed_at,
        sealing_lag(log_id),
        state.checked_at,
        state.alarm or None,
        state.halted,
        failing_schedules().filter(log=log_id).count(),
    )
