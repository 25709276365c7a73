"""Searching a log, newest first. A page costs the same however large the log is."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from uuid import UUID

from django.db.models import Q

from audit import recording, selectors
from audit.access import Reader
from audit.models import ROUTINE, Event

PAGE = 50
WINDOW = 25_000
"""How many events one page looks through for what no index has."""


def bounds(first: date | None, last: date | None) -> tuple[datetime | None, datetime | None]:
    """The start of one day and the end of another, in UTC."""
    since, until = (datetime.combine(day, time(), UTC) if day else None for day in (first, last))
    return since, until + timedelta(days=1) if until else None


@dataclass(frozen=True)
class Found:
    events: list[Event]
    older: UUID | None
    """Where the next page starts, if there is more to look through."""


def search(
    reader: Reader,
    *,
    text: str = "",
    type: str = "",
    actor: str = "",
    since: date | None = None,
    until: date | None = None,
    before: UUID | None = None,
) -> Found:
    indexed, rest = selectors.during(selectors.events(reader), *bounds(since, until)), Q()
    if before:
        indexed = indexed.filter(id__lt=before)
    if type in ROUTINE:
        rest &= Q(type=type)
    elif type:
        indexed = selectors.of_type(indexed, type)
    if actor == recording.SYSTEM:
        rest &= Q(actor=actor)
    elif actor:
        indexed = indexed.filter(actor=actor).exclude(actor=recording.SYSTEM)
    if text:
        rest &= Q(line__icontains=text) | Q(details__icontains=text)
    newest = indexed.order_by("-id")
    edge = next(iter(newest.values_list("id", flat=True)[WINDOW : WINDOW + 1]), None) if rest else None
    events = list(selectors.described(newest.filter(id__gte=edge) if edge else newest).filter(rest)[: PAGE + 1])
    return Found(events[:PAGE], events[PAGE - 1].id if len(events) > PAGE else edge)
