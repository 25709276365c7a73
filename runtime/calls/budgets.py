"""Holding calls to their budgets. Whatever changes a `Spending` here holds the workspace's lock, and then its row's.

The statement that stores a call also counts it, and takes only the row's lock.
"""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from foundation.display import counted
from foundation.errors import Overloaded
from registry.bundles import manifest_of
from runtime.calls.models import Budget, Call, Period, Spending
from runtime.sandbox.types import Limits

_CLEARED = {"microsecond": 0, "second": 0, "minute": 0, "hour": 0, "day": 1}
_LONGER_THAN = {
    Period.MINUTE: timedelta(seconds=61),
    Period.HOUR: timedelta(minutes=61),
    Period.DAY: timedelta(hours=25),
    Period.MONTH: timedelta(days=32),
}


def period_start(period: str, time: datetime) -> datetime:
    return time.replace(**dict(list(_CLEARED.items())[: 2 + Period.values.index(period)]))  # type: ignore[arg-type]


def period_end(period: str, time: datetime) -> datetime:
    return period_start(period, period_start(period, time) + _LONGER_THAN[Period(period)])


def covering(workspace_id: UUID, agent_id: UUID | None, tool_id: UUID) -> QuerySet[Budget]:
    applies = (Q(agent=None) | Q(agent=agent_id)) & (Q(tool=None) | Q(tool=tool_id))
    return Budget.objects.filter(applies, workspace_id=workspace_id).select_related("agent", "tool").order_by("pk")


def _calls_under(budget: Budget) -> QuerySet[Call]:
    narrowed = {"agent": budget.agent_id, "tool": budget.tool_id}
    return Call.objects.filter(
        workspace=budget.workspace_id, **{key: value for key, value in narrowed.items() if value}
    )


def meter_cpu(budgets: Iterable[Budget]) -> list[Budget]:
    """Only calls under one of these must end under the lock."""
    return [budget for budget in budgets if budget.max_cpu_seconds is not None]


def only_count(budgets: Iterable[Budget]) -> bool:
    """Calls under such budgets need not take the workspace's lock until one is nearly spent."""
    return all(budget.max_cpu_seconds is None and budget.max_concurrent is None for budget in budgets)


def start_counting(budget: Budget) -> None:
    """A budget that is set counts what its period has already seen."""
    Spending.objects.select_for_update().filter(budget=budget).first()
    since = period_start(budget.period, timezone.now())
    so_far = _calls_under(budget).filter(created_at__gte=since)
    totals = so_far.aggregate(calls=Count("pk", filter=Q(parent=None)), cpu=Sum("cpu_us", default=0))
    Spending.objects.update_or_create(
        budget=budget, defaults={"since": since, "calls": totals["calls"], "cpu_us": totals["cpu"]}
    )


def this_period(budget: Budget, spending: Spending) -> Spending:
    since = period_start(budget.period, timezone.now())
    return spending if spending.since >= since else Spending(budget=budget, since=since, calls=0, cpu_us=0)


def _spending(budget: Budget) -> Spending:
    stored = Spending.objects.select_for_update().get(budget=budget)
    if (spending := this_period(budget, stored)) is not stored:
        spending.save(force_update=True)
    return spending


def _exceeded(budget: Budget, what: str, *, until_period_ends: bool) -> Overloaded:
    now = timezone.now()
    wait = math.ceil((period_end(budget.period, now) - now).total_seconds()) if until_period_ends else 1
    return Overloaded(f"The budget ({budget}) allows {what}.", code="budget_exceeded", retry_after=wait)


def _cpu_limit_us(bundle_id: UUID | None, action_id: str | None) -> int:
    action = manifest_of(bundle_id).action(action_id) if bundle_id and action_id else None
    return 1000 * (action.limits if action else {}).get("cpu_ms", Limits.cpu_ms)


def _check_start(budget: Budget, spending: Spending, *besides: UUID) -> None:
    if only_count([budget]):
        return
    under_way = _calls_under(budget).filter(due_at__isnull=False, revision__isnull=False).exclude(pk__in=besides)
    kinds = list(under_way.values_list("bundle", "descriptor__action").annotate(count=Count("*")))
    if budget.max_concurrent is not None and sum(count for *_, count in kinds) >= budget.max_concurrent:
        raise _exceeded(budget, f"{counted(budget.max_concurrent, 'call')} at once", until_period_ends=False)
    # A call under way counts at its CPU limit, so that a burst can overshoot by no more than one call.
    reserved = sum(_cpu_limit_us(bundle, action) * count for bundle, action, count in kinds)
    if budget.max_cpu_seconds is not None and spending.cpu_us + reserved >= budget.max_cpu_seconds * 1e6:
        spent = spending.cpu_us >= budget.max_cpu_seconds * 1e6
        what = f"{budget.max_cpu_seconds:g} CPU seconds each {budget.period}"
        raise _exceeded(
            budget, what if spent else f"{what}, and calls under way may use the rest", until_period_ends=spent
        )


def check_room(budgets: Iterable[Budget], *, starting: bool) -> None:
    """Refuse a new call that does not fit. One that first waits for people is checked again by `check_start`."""
    for budget in budgets:
        spending = _spending(budget)
        if budget.max_calls is not None and spending.calls >= budget.max_calls:
            raise _exceeded(budget, f"{counted(budget.max_calls, 'call')} each {budget.period}", until_period_ends=True)
        if starting or spending.cpu_us >= (
            math.inf if budget.max_cpu_seconds is None else budget.max_cpu_seconds * 1e6
        ):
            _check_start(budget, spending)


def check_start(call: Call) -> bool:
    """Raises `Overloaded` if the call must wait. Returns whether its CPU must be charged."""
    budgets = covering(call.workspace_id, call.agent_id, call.tool_id)
    for budget in budgets:
        _check_start(budget, _spending(budget), call.id)
    return bool(meter_cpu(budgets))


def charge(call: Call, cpu_us: int) -> None:
    for budget in meter_cpu(covering(call.workspace_id, call.agent_id, call.tool_id)) if cpu_us else ():
        spending = _spending(budget)
        spending.cpu_us += cpu_us
        spending.save(force_update=True)
