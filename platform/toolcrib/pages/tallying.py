"""Sums of usage that are quick and exact: each call is counted either in a tally or from its own row, never both."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import Count, Q, QuerySet, Sum
from django.db.models.functions import TruncDay
from django.utils import timezone

from foundation.ids import ids_from
from runtime.calls.finishing import WORKER_LOST
from runtime.calls.models import UNSETTLED, Call
from runtime.calls.states import OPEN, Status
from toolcrib.models import Tally, TallyMark
from workspaces.models import Workspace

BATCH = 20_000
MEASURES = ("calls", "failures", "cpu_us", "network_bytes")
_KEY = ("day", "agent_id", "person_id", "tool_id")
_SUMS: dict[type, dict[str, Any]] = {
    Tally: {f"all_{name}": Sum(name) for name in MEASURES},
    Call: {
        "all_calls": Count("*"),
        "all_failures": Count("pk", filter=Q(status=Status.FAILED)),
        "all_cpu_us": Sum("cpu_us"),
        "all_network_bytes": Sum("network_bytes"),
    },
}


def sums(source: QuerySet[Any], *key: Any) -> Iterator[tuple[tuple[Any, ...], list[int]]]:
    """The `MEASURES` of calls or of tallies, for each value of `key`."""
    for row in source.values_list(*key).annotate(**_SUMS[source.model]).order_by():
        yield row[: len(key)], [int(amount) for amount in row[len(key) :]]


@contextmanager
def sources(workspace: Workspace) -> Iterator[list[QuerySet[Any]]]:
    """The tallies, and the calls that they lack. Within the block, all are read as of one moment."""
    with transaction.atomic(durable=True):
        connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        mark = TallyMark.objects.filter(workspace=workspace).first() or TallyMark()
        calls = Call.objects.filter(workspace=workspace)
        tallies = Tally.objects.filter(workspace=workspace)
        yield [tallies, calls.filter(pk__gt=mark.through), calls.filter(pk__in=mark.left_out)]


def _changeable() -> Q:
    """Even after its end, a call can be charged by a worker that was taken for lost, and a job for its last poll."""
    late = Q(error_code=WORKER_LOST) | Q(durable=True, finished_at__gt=timezone.now() - timedelta(days=1))
    return Q(status__in=OPEN) | UNSETTLED | late


@transaction.atomic
def _tally_some(workspace: Workspace) -> bool:
    """Returns whether there may be more."""
    mark, _ = TallyMark.objects.select_for_update().get_or_create(workspace=workspace)
    calls = Call.objects.filter(workspace=workspace)
    # Below `ids_from(now)`, no call can still be on its way into the table.
    fresh = calls.filter(pk__gt=mark.through, pk__lt=ids_from(timezone.now())).order_by("pk")
    ids = list(fresh.values_list("pk", flat=True)[:BATCH])
    if not ids and not mark.left_out:
        return False
    through = ids[-1] if ids else mark.through
    taken = calls.filter(Q(pk__gt=mark.through, pk__lte=through) | Q(pk__in=mark.left_out))
    mark.through, mark.left_out = through, list(taken.filter(_changeable()).values_list("pk", flat=True))
    added = dict(sums(taken.exclude(pk__in=mark.left_out).annotate(day=TruncDay("created_at")), *_KEY))
    stored = Tally.objects.filter(workspace=workspace, day__in={key[0] for key in added})
    known = {tuple(getattr(tally, name) for name in _KEY): tally for tally in stored}
    changed = [known.get(key) or Tally(workspace=workspace, **dict(zip(_KEY, key, strict=True))) for key in added]
    for tally, amounts in zip(changed, added.values(), strict=True):
        for name, amount in zip(MEASURES, amounts, strict=True):
            setattr(tally, name, getattr(tally, name) + amount)
    Tally.objects.bulk_create(changed, 1000, update_conflicts=True, unique_fields=["id"], update_fields=MEASURES)
    mark.save()
    return len(ids) == BATCH


def catch_up(workspace: Workspace) -> None:
    while _tally_some(workspace):
        pass


def tally_usage() -> None:
    for workspace in Workspace.objects.all():
        catch_up(workspace)
