"""Budgets."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

from foundation.errors import Invalid
from runtime.approvals.admin.forms import Setting
from runtime.calls import selectors
from runtime.calls.models import Budget, Period, Spending
from runtime.calls.services.budgets import remove_budget, set_budget
from runtime.calls.usage import meters_of
from workspaces.admin.base import UnlistedAdmin, WorkspaceAdmin
from workspaces.models import Subject, SubjectKind, User

_COVERS = ("workspace", "agent", "tool", "period")


class SetBudget(Setting):
    title, icon = "Set a budget", "add"
    explanation = "A call past a limit is refused. It replaces any budget for the same agent, tool and period."
    max_calls = forms.IntegerField(label="Calls in each period", required=False, min_value=0, max_value=10**12)
    max_cpu_seconds = forms.FloatField(label="CPU seconds in each period", required=False, min_value=0, max_value=10**9)
    max_concurrent = forms.IntegerField(label="Calls at once", required=False, min_value=0, max_value=10**6)

    def prepare(self) -> None:
        if self.row:
            self.initial = {name: getattr(self.row, name) for name in self.declared_fields}
            return
        agents = Subject.objects.filter(kind=SubjectKind.AGENT, suspended_at=None).order_by("name")
        self.ask_for_workspace()
        self.choose("agent", agents, empty_label="Every caller")
        self.choose_tool()
        self.fields["period"] = forms.ChoiceField(choices=Period.choices, initial=Period.DAY, help_text="In UTC.")
        self.order_fields(_COVERS)

    def perform(self, **given: Any) -> str:
        if all(given[name] is None for name in self.declared_fields):
            raise Invalid("Give at least one of the three limits.")
        if self.row:
            given |= {name: getattr(self.row, name) for name in _COVERS}
        self.check_within(given["workspace"], given["agent"], given["tool"])
        return f"The budget is set: {set_budget(**given, actor=self.actor)}."


class ChangeBudget(SetBudget):
    title, icon = "Edit the budget", "edit"
    explanation = "What this period has used still counts."


class RemoveBudget(Setting):
    title, icon, dangerous = "Remove", "delete", True
    explanation = "This removes only the budget, whose limits end at once."

    def perform(self, **given: Any) -> str:
        remove_budget(self.row, actor=self.actor)
        return "The budget was removed."


@admin.register(Budget)
class BudgetAdmin(WorkspaceAdmin):
    list_display = fields = ["covers", "used", "at_once", "workspace"]
    list_operations = [SetBudget]
    row_operations = [ChangeBudget, RemoveBudget]
    empty_text = "Set a budget to limit the calls or the CPU time of a workspace, an agent or a tool."

    def visible_to(self, person: User) -> QuerySet[Budget]:
        return selectors.budgets(person).select_related("workspace")

    def covers(self, budget: Budget) -> str:
        return str(budget)

    def used(self, budget: Budget) -> str:
        meters = (render_to_string("calls/meter.html", {"meter": meter}) for meter in meters_of(budget))
        return mark_safe(f'<div class="tc-grow">{"".join(meters) or "No limit"}</div>')

    @admin.display(description="calls at once")
    def at_once(self, budget: Budget) -> str:
        return "No limit" if budget.max_concurrent is None else str(budget.max_concurrent)


@admin.register(Spending)
class SpendingAdmin(UnlistedAdmin):
    workspace_path = "budget__workspace"
    list_display = ["since", "calls", "cpu_us"]
    list_select_related = ["budget__agent", "budget__tool"]
