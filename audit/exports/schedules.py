"""Scheduled exports. A range is fixed in the database before its files are written, so a retry repeats it exactly."""

import hashlib
import logging
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import IO, Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from audit import conf, recording, selectors, sql
from audit.access import Reader, access
from audit.catalogue import log as events
from audit.exports import files
from audit.models import Export, Format, Schedule
from audit.stores import Store, store_at
from foundation.errors import Conflict, Invalid

MAX_SCHEDULES = 20
MAX_EVENTS = 1_000_000
"""In one file. A longer backlog goes out as several, one straight after another."""
FIELDS = ("destination", "every_minutes", "format", "payloads", "enabled")

logger = logging.getLogger(__name__)


def _settings(schedule: Schedule) -> dict[str, Any]:
    return {name: getattr(schedule, name) for name in FIELDS}


def _save(schedule: Schedule) -> None:
    """The caller holds the log's lock."""
    others = Schedule.objects.filter(log=schedule.log_id, enabled=True).exclude(pk=schedule.pk)
    if schedule.enabled and others.count() >= MAX_SCHEDULES:
        raise Conflict(f"A workspace can have {MAX_SCHEDULES} export schedules. Switch one off first.")
    if schedule.enabled and schedule.destination not in conf.DESTINATIONS:
        raise Invalid(f"destination: The operator has set up only these: {', '.join(conf.DESTINATIONS) or 'none'}.")
    try:
        schedule.clean_fields()
    except ValidationError as error:
        raise Invalid(" ".join(f"{name}: {said[0]}" for name, said in error.message_dict.items())) from None
    schedule.save()


@transaction.atomic
def create_schedule(manager: Reader, **fields: Any) -> Schedule:
    """Its first export, of the whole log, is due at once."""
    log = selectors.locked(manager.log.id)
    schedule = Schedule(log=log, **fields)
    schedule.folder = f"{access().slugs([log.id]).get(log.id, 'deployment')}/{schedule.id}"
    _save(schedule)
    manager.record(events.SCHEDULE_CREATED, data={"schedule": schedule.id, "after": _settings(schedule)})
    return schedule


@transaction.atomic
def change_schedule(manager: Reader, schedule_id: UUID, **fields: Any) -> Schedule:
    """Its next export is due at once, so this also retries one that failed."""
    schedule = selectors.locked(manager.log.id).schedules.select_for_update(no_key=True).get(pk=schedule_id)
    before = _settings(schedule)
    for name, value in fields.items():
        setattr(schedule, name, value)
    schedule.due_at = timezone.now()
    _save(schedule)
    if before != (after := _settings(schedule)):
        manager.record(events.SCHEDULE_CHANGED, data={"schedule": schedule.id, "before": before, "after": after})
    return schedule


def deliver_due() -> None:
    due = Schedule.objects.filter(enabled=True, due_at__lte=timezone.now()).order_by("due_at")
    for schedule_id in due.values_list("id", flat=True):
        with sql.exclusively(f"audit schedule {schedule_id}") as mine:
            if mine and (schedule := due.filter(pk=schedule_id).first()):
                deliver(schedule)


def deliver(schedule: Schedule) -> None:
    """The caller holds the schedule."""
    try:
        _deliver(schedule)
    except Exception as error:
        logger.warning("Export schedule %s failed: %s", schedule.id, error)
        _note_failure(schedule, f"{type(error).__name__}: {error}"[:500])


def _next_export(schedule: Schedule) -> Export:
    last = schedule.exports.order_by("-sequence").first()
    if last and last.status == Export.Status.PENDING:
        return last
    head = selectors.head(schedule.log_id)
    if head.halted or not head.checkpoint:
        raise Conflict(f"The log is not being sealed. {head.alarm}")
    start = (last and last.end) or 0
    return Export.objects.create(
        log_id=schedule.log_id,
        actor=recording.SYSTEM,
        schedule=schedule,
        format=schedule.format,
        payloads=schedule.payloads,
        start=start,
        end=min(head.size, start + MAX_EVENTS),
        checkpoint=head.checkpoint,
        sequence=last.sequence + 1 if last else 1,
        previous=last.digest if last else "",
    )


def _digest(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := file.read(2**20):
        digest.update(block)
    return digest.hexdigest()


def _put(store: Store, name: str, export: Export, form: str) -> None:
    if (there := store.open(name)) is not None:
        with closing(there):
            if _digest(there) != export.files.get(name):
                raise Conflict(f"{name} exists and is not this export. Nothing is overwritten: move it away.")
        return  # An earlier try got this far.
    with tempfile.TemporaryFile() as file:
        file.writelines(files.write(export, form))
        file.seek(0)
        export.files[name] = _digest(file)
        export.save(update_fields=["files", "digest"])
        file.seek(0)
        store.put(name, file)


def _deliver(schedule: Schedule) -> None:
    if schedule.destination not in conf.DESTINATIONS:
        raise Conflict(f'The operator no longer offers the destination "{schedule.destination}".')
    store, export = store_at(conf.DESTINATIONS[schedule.destination]), _next_export(schedule)
    for form in dict.fromkeys([Format.ZIP, export.format]):
        _put(store, f"{schedule.folder}/{export.sequence:08}-{export.id}.{files.SUFFIXES[form]}", export, form)
    period = schedule.every_minutes * 60
    # Counted from when the range was fixed, so that a late delivery is followed at once by what has happened since.
    due_at = datetime.fromtimestamp((export.created_at.timestamp() // period + 1) * period, UTC)
    with transaction.atomic():
        Export.objects.filter(pk=export.pk).update(status=Export.Status.READY)
        Schedule.objects.filter(pk=schedule.pk).update(failures=0, error="")
        if (export.end or 0) - export.start < MAX_EVENTS:
            Schedule.objects.filter(pk=schedule.pk, due_at=schedule.due_at).update(due_at=due_at)
        data = {name: getattr(export, name) for name in ("sequence", "payloads", "start", "end", "digest")}
        data |= {"export": export.id, "schedule": schedule.id}
        recording.record(schedule.log_id, events.EXPORT_DELIVERED, actor=recording.SYSTEM, data=data)


@transaction.atomic
def _note_failure(schedule: Schedule, error: str) -> None:
    wait = timedelta(seconds=min(5 * 2 ** min(schedule.failures, 10), 900))
    Schedule.objects.filter(pk=schedule.pk).update(failures=schedule.failures + 1, error=error)
    Schedule.objects.filter(pk=schedule.pk, due_at=schedule.due_at).update(due_at=timezone.now() + wait)
    if not schedule.failures:
        data, details = {"schedule": schedule.id}, {"error": error}
        recording.record(schedule.log_id, events.EXPORT_FAILED, actor=recording.SYSTEM, data=data, details=details)
