"""The usage page: calls and CPU over time, by agent, tool, sender or turn, against budgets."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Case, F, QuerySet, When
from django.db.models.functions import Trunc
from django.http import HttpResponse
from django.utils import timezone

from foundation.errors import Invalid
from foundation.ids import ids_from
from registry.models import Tool
from runtime.calls import budgets, selectors
from runtime.calls.models import Budget, Call, Period
from runtime.calls.usage import Meter, meters_of, sees_all
from toolcrib.pages import charts, tallying
from toolcrib.pages.base import Visit, page
from workspaces.models import Subject, Turn, User

LISTED = 50
COLOURED = 6
LATEST_TURNS = 100
_COLUMNS = {"agent": "agent", "tool": "tool", "sender": "person", "turn": "turn"}


class Choices(forms.Form):
    days = forms.TypedChoiceField(
        label="Period", coerce=int, choices=[(1, "24 hours"), *((days, f"{days} days") for days in (7, 30, 90))]
    )
    by = forms.ChoiceField(label="Group by", choices=[(name, name.capitalize()) for name in _COLUMNS])
    measure = forms.ChoiceField(choices=[("calls", "Calls"), ("cpu_us", "CPU time")])
    budget = forms.UUIDField(required=False, widget=forms.HiddenInput)


@dataclass(frozen=True)
class Query:
    days: int = 30
    by: str = "agent"
    measure: str = "calls"
    budget: Budget | None = None
    """Only the calls that count against it."""

    @property
    def interval(self) -> str:
        return Period.HOUR if self.days == 1 else Period.DAY

    def times(self) -> list[datetime]:
        count, step = (24, timedelta(hours=1)) if self.days == 1 else (self.days, timedelta(days=1))
        latest = budgets.period_start(self.interval, timezone.now())
        return [latest - step * back for back in reversed(range(count))]


def _narrowed(visit: Visit, query: Query, since: datetime, sources: list[QuerySet[Any]]) -> list[QuerySet[Any]]:
    """Tallies know neither hours nor turns, so those are read from the calls."""
    everything = sees_all(visit.actor, visit.workspace)
    wanted: dict[str, Any] = {} if everything else {"person": visit.person}
    if query.budget:
        covered = {"agent": query.budget.agent_id, "tool": query.budget.tool_id}
        wanted |= {name: value for name, value in covered.items() if value}
    if query.by == "turn":
        turns = Turn.objects.filter(workspace=visit.workspace, **{} if everything else {"sender": visit.person})
        latest = dict(turns.order_by("-pk").values_list("pk", "created_at")[:LATEST_TURNS])
        wanted["turn__in"], since = list(latest), max(since, min(latest.values(), default=since))
    if query.by == "turn" or query.interval == Period.HOUR:
        sources = [Call.objects.filter(workspace=visit.workspace)]
    return [
        source.filter(pk__gte=ids_from(since), created_at__gte=since, **wanted).annotate(
            time=Trunc("created_at", query.interval)
        )
        if source.model is Call
        else source.filter(day__gte=since, **wanted).annotate(time=F("day"))
        for source in sources
    ]


def _names(by: str, ids: list[UUID]) -> dict[UUID | None, str]:
    if by == "turn":
        turns = Turn.objects.filter(pk__in=ids).values_list("pk", "session__agent__name", "sender__email", "created_at")
        return {pk: f"{sender} to {agent}, {time.day} {time:%b %H:%M:%S}" for pk, agent, sender, time in turns}
    model: Any = {"agent": Subject, "tool": Tool, "sender": User}[by]
    named = model.objects.filter(pk__in=ids).values_list("pk", "email" if by == "sender" else "name")
    return {None: "People and workflows", **dict(named)}


def breakdown(visit: Visit, query: Query) -> dict[str, Any]:
    """Totals, the largest groups, and a chart in which the very largest have colours of their own."""
    column, times = _COLUMNS[query.by], query.times()
    groups: dict[Any, Counter[str]] = defaultdict(Counter)
    plotted: dict[int, dict[datetime, float]] = defaultdict(lambda: defaultdict(float))
    whole, measured = query.measure == "calls", tallying.MEASURES.index(query.measure)
    with tallying.sources(visit.workspace) as sources:
        sources = _narrowed(visit, query, times[0], sources)
        for source in sources:
            for (key,), amounts in tallying.sums(source, column):
                groups[key].update(dict(zip(tallying.MEASURES, amounts, strict=True)))
        largest = sorted(groups, key=lambda key: (-groups[key][query.measure], str(key)))[:LISTED]
        own = (When(then=place, **{column: key}) for place, key in enumerate(largest[:COLOURED]))
        colours = Case(*own, default=COLOURED)
        for source in sources if groups else ():
            for (time, colour), amounts in tallying.sums(source.annotate(colour=colours), "time", "colour"):
                plotted[colour][time] += amounts[measured] / (1 if whole else 1e6)
    names = _names(query.by, [key for key in largest if key])
    labels = [*(names[key] for key in largest[:COLOURED]), "Others"]
    series = [charts.Series(labels[colour], colour, plotted[colour]) for colour in sorted(plotted)]
    limit = None
    if query.budget and query.budget.period == query.interval:
        limit = query.budget.max_calls if whole else query.budget.max_cpu_seconds
    unit, hourly = "calls" if whole else "CPU seconds", query.interval == Period.HOUR
    return {
        "totals": {name: sum(group[name] for group in groups.values()) for name in tallying.MEASURES},
        "rows": [{"name": names[key], "colour": min(at, COLOURED), **groups[key]} for at, key in enumerate(largest)],
        "unlisted": len(groups) - len(largest),
        "chart": charts.bars(times, series, unit=unit, whole=whole, hourly=hourly, limit=limit),
    }


def _budgets(visit: Visit) -> QuerySet[Budget]:
    return selectors.budgets(visit.person).filter(workspace=visit.workspace)


def meters(visit: Visit) -> list[Meter]:
    """Fullest first."""
    return sorted((meter for budget in _budgets(visit) for meter in meters_of(budget)), key=lambda it: -it.share)


@page
def usage(visit: Visit) -> HttpResponse:
    usual = Query()
    form = Choices({"days": usual.days, "by": usual.by, "measure": usual.measure, **visit.request.GET.dict()})
    if not form.is_valid():
        raise Invalid(" ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items()))
    form.label_suffix = ""
    chosen = _budgets(visit).filter(pk=form.cleaned_data.pop("budget")).first()
    query = Query(**form.cleaned_data, budget=chosen)
    if chosen is None:
        query = replace(query, budget=_budgets(visit).filter(agent=None, tool=None, period=query.interval).first())
    return visit.render(
        "calls/usage.html",
        form=form,
        query=query,
        chosen=chosen,
        meters=meters(visit),
        everything=sees_all(visit.actor, visit.workspace),
        latest_turns=LATEST_TURNS,
        **breakdown(visit, query),
    )
