"""What every report has: a period, a checkpoint, a count, and rows that can be read a part at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone

from audit import selectors
from audit.models import Event, Head, Tally
from audit.review import search, tallies
from audit.verify import notes

_CHUNK = 1_000
_LATER = """
    SELECT event_id FROM audit_unsealed WHERE log_id = %s
    UNION ALL SELECT event_id FROM audit_leaf WHERE log_id = %s AND index >= %s"""


@dataclass(frozen=True)
class CallLink:
    text: str
    call: UUID | None

    def __str__(self) -> str:
        return self.text


Row = Sequence[str | int | datetime | CallLink | None]


@dataclass(frozen=True)
class Scope:
    """The events of a period that one checkpoint signs."""

    head: Head
    since: date
    until: date

    @classmethod
    def latest(cls, log_id: UUID, since: date, until: date) -> "Scope":
        tallies.catch_up(log_id, batches=2)
        return cls(selectors.head(log_id), since, until)

    @property
    def log_id(self) -> UUID:
        return self.head.log_id

    @property
    def end(self) -> datetime:
        now = timezone.now()
        return min(now, search.bounds(None, self.until)[1] or now)

    def sealed(self) -> QuerySet[Event]:
        later = RawSQL(_LATER, [self.log_id, self.log_id, self.head.size])
        return Event.objects.filter(log=self.log_id).exclude(id__in=later)

    def events(self, *types: str) -> QuerySet[Event]:
        found = selectors.during(selectors.of_type(self.sealed(), *types), *search.bounds(self.since, self.until))
        return found.order_by("-id")

    def tallies(self, *kinds: str) -> QuerySet[Tally]:
        return Tally.objects.filter(log=self.log_id, kind__in=kinds, day__range=(self.since, self.until))


@dataclass(frozen=True)
class Report:
    slug: str
    title: str
    about: str
    controls: tuple[str, ...]
    columns: tuple[str, ...]
    source: Callable[[Scope], QuerySet[Event] | list[Any]]
    """One item for each row: events, newest first, or a list."""
    rows: Callable[[Scope, list[Any]], list[Row]]
    on_a_date: bool = False
    tallied: bool = False


@dataclass(frozen=True)
class Table:
    report: Report
    scope: Scope

    @cached_property
    def _items(self) -> QuerySet[Event] | list[Any]:
        return self.report.source(self.scope)

    def count(self) -> int:
        return len(self._items) if isinstance(self._items, list) else self._items.count()

    def __len__(self) -> int:
        return self.count()

    def __getitem__(self, part: slice) -> list[Row]:
        items = self._items
        if isinstance(items, list):
            return self.report.rows(self.scope, items[part])
        shown = Event.objects.filter(pk__in=list(items.values_list("id", flat=True)[part])).order_by("-id")
        return self.report.rows(self.scope, list(selectors.described(shown)))

    def every_row(self) -> Iterator[Row]:
        items = self._items
        if isinstance(items, list):
            for at in range(0, len(items), _CHUNK):
                yield from self[at : at + _CHUNK]
            return
        rest = items
        while chunk := list(selectors.described(rest)[:_CHUNK]):
            yield from self.report.rows(self.scope, chunk)
            rest = items.filter(id__lt=chunk[-1].id)

    def statement(self, workspace: str, rows: int) -> list[tuple[str, str]]:
        """What an auditor needs to know of the table."""
        scope, head = self.scope, self.scope.head
        period = f"From {scope.since} to {scope.until}, UTC, both days included"
        if self.report.on_a_date:
            period = f"As of {scope.end:%Y-%m-%d %H:%M:%S} UTC"
        origin, _, root = notes.text_of(head.checkpoint).splitlines() if head.checkpoint else ("", "", "")
        said = [
            ("Filter", f"Workspace {workspace}. {period}."),
            ("Rows", f"{rows:,}"),
            ("Checkpoint", f"{head.size:,} events of {origin}, root {root}" if origin else "Nothing is sealed yet."),
            ("Evidence for", "; ".join(self.report.controls)),
        ]
        if self.report.tallied and head.tallied < head.size:
            said.append(("Incomplete", f"Only the first {head.tallied:,} events are counted so far. Reload shortly."))
        if head.alarm:
            said.append(("Alarm", head.alarm))
        return said
