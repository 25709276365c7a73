"""Attributed compute: the usage of calls, summed by whom and what it belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Max, Q, Sum
from django.db.models.functions import Trunc
from django.utils import timezone

from foundation.errors import Invalid
from foundation.ids import ids_from
from registry.models import Bundle, Tool
from runtime.calls import budgets, selectors
from runtime.calls.models import Budget, Call, Period
from runtime.calls.reports import usage_json
from runtime.sandbox.types import Usage
from workspaces.actors import Actor
from workspaces.models import Permission, Subject, SubjectKind, User, Workspace
from workspaces.permissions import can

MAX_GROUPS = 20_000
INTERVALS = ("minute", "hour", "day", "week", "month")
DIMENSIONS = {
    "agent": ("agent",),
    "session": ("subject",),
    "turn": ("turn",),
    "sender": ("person",),
    "tool": ("tool",),
    "version": ("tool", "bundle"),
    "status": ("status",),
}
"""What usage can be grouped by, and the columns of a call that tell."""


def days_ago(days: float) -> datetime:
    return timezone.now() - timedelta(days=days)


def sees_all(actor: Actor, workspace: Workspace) -> bool:
    """Owners and reviewers see every call's usage, and others their own."""
    return any(can(actor.person, each, workspace) for each in (Permission.MANAGE_WORKSPACE, Permission.REVIEW_LOG))


@dataclass(frozen=True)
class Meter:
    """How much of one of a budget's limits its current period has used."""

    budget: Budget
    unit: str
    used: float
    limit: float

    @property
    def share(self) -> float:
        return min(1, self.used / self.limit) if self.limit else 1

    @property
    def nearly_spent(self) -> bool:
        return self.share >= 0.8

    def __str__(self) -> str:
        used, limit = (f"{amount:,.2f}".rstrip("0").rstrip(".") for amount in (self.used, self.limit))
        when = "today" if self.budget.period == Period.DAY else f"this {self.budget.period}"
        return f"{used} of {limit} {self.unit} {when}"


def meters_of(budget: Budget) -> list[Meter]:
    spent = budgets.this_period(budget, budget.spending)
    limits = [("calls", spent.calls, budget.max_calls), ("CPU seconds", spent.cpu_us / 1e6, budget.max_cpu_seconds)]
    return [Meter(budget, unit, used, limit) for unit, used, limit in limits if limit is not None]


def summarize(
    actor: Actor,
    workspace: Workspace,
    group_by: Sequence[str],
    interval: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> dict[str, Any]:
    """A call counts when it was admitted."""
    calls = Call.objects.all() if sees_all(actor, workspace) else selectors.own_calls(actor)
    calls = calls.filter(workspace=workspace)
    calls = calls.filter(
        Q(created_at__gte=since, pk__gte=ids_from(since)) if since else Q(), Q(created_at__lt=until) if until else Q()
    )
    columns = list(dict.fromkeys(["workspace", *(column for name in group_by for column in DIMENSIONS[name])]))
    grouped: Any = calls.values(*columns, **({"time": Trunc("created_at", interval)} if interval else {}))
    sums = {"cpu": Sum("cpu_us"), "wall": Sum("wall_us"), "peak": Max("peak_memory_bytes"), "net": Sum("network_bytes")}
    rows = list(grouped.annotate(count=Count("*"), **sums).order_by()[: MAX_GROUPS + 1])
    if len(rows) > MAX_GROUPS:
        raise Invalid(f"That makes more than {MAX_GROUPS} groups. Ask for a shorter period, or group by less.")
    names = _Names(rows)
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for row in sorted(rows, key=lambda row: (row.get("time") or 0, -row["cpu"])):
        groups.setdefault(tuple(names.of(row, group_by).items()), []).append(row)
    return {
        "results": [dict(key) | _total(alike) for key, alike in groups.items()],
        "next": None,
        "totals": _total(rows),
    }


def _total(rows: list[dict[str, Any]]) -> dict[str, Any]:
    cpu, wall, network = (sum(int(row[key]) for row in rows) for key in ("cpu", "wall", "net"))
    peak = max((row["peak"] for row in rows), default=0)
    return {"calls": sum(row["count"] for row in rows), **usage_json(Usage(cpu, wall, peak, network))}


class _Names:
    """Looked up after grouping, which spares the large query its joins."""

    def __init__(self, rows: list[dict[str, Any]]) -> None:
        def ids(*columns: str) -> set[Any]:
            return {row[column] for row in rows for column in columns if row.get(column)}

        self._subjects = Subject.objects.in_bulk(ids("agent", "subject"))
        self._people = User.objects.in_bulk(ids("person"))
        self._tools = Tool.objects.in_bulk(ids("tool"))
        self._bundles = Bundle.objects.only("version", "digest").in_bulk(ids("bundle"))

    def of(self, row: dict[str, Any], group_by: Sequence[str]) -> dict[str, Any]:
        named = {"time": row["time"].isoformat()} if "time" in row else {}
        for dimension in group_by:
            named |= self._one(dimension, row)
        return named

    def _one(self, dimension: str, row: dict[str, Any]) -> dict[str, Any]:
        match dimension:
            case "agent":
                agent = self._subjects.get(row["agent"])
                return {"agent": agent and agent.ref, "agent_name": agent and agent.name}
            case "session":
                subject = self._subjects[row["subject"]]
                return {"session": subject.ref if subject.kind == SubjectKind.SESSION else None}
            case "sender":
                return {"sender": self._people[row["person"]].ref, "sender_email": self._people[row["person"]].email}
            case "tool":
                return {"tool": self._tools[row["tool"]].name}
            case "version":
                bundle = self._bundles.get(row["bundle"])
                return self._one("tool", row) | {
                    "version": bundle and bundle.version,
                    "digest": bundle and bundle.digest,
                }
        return {dimension: row[dimension] and str(row[dimension])}
