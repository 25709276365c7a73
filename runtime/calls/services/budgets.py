"""Setting and removing budgets."""

from typing import Any

from django.db import transaction

from audit.catalogue import calls as events
from foundation.errors import Invalid
from registry.models import Tool
from runtime.calls import budgets
from runtime.calls.models import Budget, Period
from workspaces.actors import Actor, record
from workspaces.models import Permission, Subject, SubjectKind, Workspace
from workspaces.permissions import authorize

_LIMITS = ("max_calls", "max_cpu_seconds", "max_concurrent")


def _described(budget: Budget) -> dict[str, Any]:
    cpu_ms = None if budget.max_cpu_seconds is None else round(budget.max_cpu_seconds * 1000)
    return {"period": budget.period, "calls": budget.max_calls, "cpu_ms": cpu_ms, "concurrent": budget.max_concurrent}


def _record(budget: Budget, actor: Actor, **change: Any) -> None:
    data = {"budget": budget.id, "agent": budget.agent and budget.agent.ref, "tool": budget.tool and budget.tool.name}
    record(budget.workspace, events.BUDGET_CHANGED, actor=actor, data=data | change)


@transaction.atomic
def set_budget(
    workspace: Workspace,
    *,
    actor: Actor,
    agent: Subject | None = None,
    tool: Tool | None = None,
    period: str = Period.DAY,
    **limits: Any,
) -> Budget:
    """Replaces the budget for this agent, tool and period, if there is one."""
    authorize(actor, Permission.MANAGE_WORKSPACE, workspace)
    if agent and agent.kind != SubjectKind.AGENT:
        raise Invalid("agent: Give an agent. Its sessions count against its budgets.")
    if all(limits.get(name) is None for name in _LIMITS):
        raise Invalid(f"Give at least one of {', '.join(_LIMITS)}.")
    budget, created = Budget.objects.get_or_create(workspace=workspace, agent=agent, tool=tool, period=period)
    before = None if created else _described(budget)
    for name in _LIMITS:
        setattr(budget, name, limits.get(name))
    budget.save()
    budgets.start_counting(budget)
    _record(budget, actor, before=before, after=_described(budget))
    return budget


@transaction.atomic
def remove_budget(budget: Budget, *, actor: Actor) -> None:
    authorize(actor, Permission.MANAGE_WORKSPACE, budget)
    _record(budget, actor, before=_described(budget))
    budget.delete()
