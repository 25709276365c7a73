"""Exports on demand."""

import time
from datetime import datetime

from django.db import transaction
from django.db.models import Max, Min
from django.http import StreamingHttpResponse
from django.utils import timezone

from audit import selectors, sql
from audit.access import Reader
from audit.catalogue import log as events
from audit.downloads import attachment
from audit.exports import files
from audit.models import Export, Format, Head, Leaf, Payloads
from foundation.errors import Conflict, Invalid


@transaction.atomic
def request_export(
    reader: Reader,
    *,
    format: str = Format.ZIP,
    payloads: str = Payloads.DETAILS,
    start: int = 0,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Export:
    """It is ready once every event so far, and its own, has been sealed."""
    head = selectors.head(reader.log.id)
    if head.halted:
        raise Conflict(f"The log is halted, so its latest events can't be exported. {head.alarm}", code="log_halted")
    if start > head.size:
        raise Invalid(f"start: The log has only {head.size} sealed events.")
    if since and until and since >= until:
        raise Invalid("until: This must be later than since.")
    asked = {"format": str(format), "payloads": str(payloads), "start": start, "since": since, "until": until}
    export = Export(log=reader.log, actor=reader.actor, **asked)
    reader.record(events.EXPORT_REQUESTED, data={"export": export.id, **asked})
    export.created_at = timezone.now()
    export.save(force_insert=True)
    return export


def fix_ranges() -> None:
    for export in Export.objects.filter(status=Export.Status.PENDING, schedule=None):
        waiting = "SELECT 1 FROM audit_unsealed WHERE log_id = %s AND time <= %s LIMIT 1"
        if sql.rows(waiting, [export.log_id, export.created_at]):
            continue
        head = selectors.head(export.log_id)
        start, end = _range(export, head)
        pending = Export.objects.filter(pk=export.pk, status=Export.Status.PENDING)
        pending.update(status=Export.Status.READY, start=start, end=end, checkpoint=head.checkpoint)


def await_range(export: Export, seconds: float = 3) -> None:
    """Give the sealer its moment, so that a page can offer the file at once."""
    deadline = time.monotonic() + seconds
    while Export.objects.filter(pk=export.pk, end=None).exists() and time.monotonic() < deadline:
        time.sleep(0.1)


def _range(export: Export, head: Head) -> tuple[int, int]:
    """The shortest run of the log that has every event of the period. Late commits may bring in a few neighbours."""
    if not (export.since or export.until):
        return export.start, head.size
    period = selectors.during(export.log.events.all(), export.since, export.until)
    leaves = Leaf.objects.filter(event__in=period, index__range=(export.start, head.size - 1))
    found = leaves.aggregate(first=Min("index"), last=Max("index"))
    return (head.size, head.size) if found["first"] is None else (found["first"], found["last"] + 1)


@transaction.atomic
def record_download(reader: Reader, export: Export) -> None:
    if export.end is None:
        raise Conflict("This export is not ready yet.", code="not_ready", retry_after=1)
    data = {name: getattr(export, name) for name in ("format", "payloads", "start", "end")}
    reader.record(events.EXPORT_DOWNLOADED, data={"export": export.id, **data})


def download(reader: Reader, export: Export) -> StreamingHttpResponse:
    record_download(reader, export)
    name = f"toolcrib-{export.created_at:%Y%m%d-%H%M%S}.{files.SUFFIXES[export.format]}"
    return attachment(files.write(export, export.format), name, files.MEDIA_TYPES[export.format])
