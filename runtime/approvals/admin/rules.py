"""Approval rules."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.html import format_html
from django.utils.timesince import timeuntil

from foundation.display import counted
from runtime.approvals import selectors
from runtime.approvals.admin.forms import Setting
from runtime.approvals.models import DEFAULT_WAIT_SECONDS, Rule
from runtime.approvals.services import rules
from workspaces.admin.base import WorkspaceAdmin
from workspaces.models import Subject, SubjectKind, User, WorkspaceGroup


class SetRule(Setting):
    title, icon = "Set a rule", "add"
    explanation = (
        "It replaces any rule for the same tool. A rule for every tool applies to those with none of their own."
    )
    quorum = forms.IntegerField(label="Approvals needed", initial=1, min_value=1, max_value=rules.MAX_QUORUM)
    independent = forms.BooleanField(label="Nobody who had a hand in the call may approve it", required=False)
    expires_after_seconds = forms.IntegerField(
        label="Seconds until a request expires",
        initial=DEFAULT_WAIT_SECONDS,
        min_value=1,
        max_value=rules.MAX_WAIT_SECONDS,
        help_text="An hour is 3600, and a day 86400.",
    )

    def prepare(self) -> None:
        members = Subject.objects.filter(kind=SubjectKind.USER, suspended_at=None).order_by("name")
        several, anyone = forms.ModelMultipleChoiceField, "If you name nobody and no group, any approver may decide."
        self.choose("approvers", members, several, label="Only these people", help_text=anyone)
        self.choose("groups", WorkspaceGroup.objects.order_by("label"), several, label="Or those in these groups")
        if self.row is None:
            self.choose_tool()
            self.order_fields(["tool"])
            self.ask_for_workspace()
            return
        named = members.filter(workspace=self.row.workspace_id, person__in=self.row.approvers.all())
        self.initial = {name: getattr(self.row, name) for name in self.declared_fields}
        self.initial |= {"approvers": list(named), "groups": list(self.row.groups.all())}

    def perform(self, **given: Any) -> str:
        if self.row:
            given |= {"workspace": self.row.workspace, "tool": self.row.tool}
        self.check_within(given["workspace"], given["tool"], *given["approvers"], *given["groups"])
        given["approvers"] = [member.person for member in given["approvers"]]
        return f"{rules.set_rule(**given, actor=self.actor)} is set."


class ChangeRule(SetRule):
    title, icon = "Edit the rule", "edit"
    explanation = "The change also applies to requests that are already waiting."


class RemoveRule(Setting):
    title, icon, dangerous = "Remove", "delete", True
    explanation = "The rule for every tool then applies. Without one, a single approval by any approver is enough."

    def perform(self, **given: Any) -> str:
        rules.remove_rule(self.row, actor=self.actor)
        return f"{self.row} was removed."


@admin.register(Rule)
class RuleAdmin(WorkspaceAdmin):
    list_display = fields = ["applies_to", "who_decides", "available", "needed", "time_allowed", "workspace"]
    list_operations = [SetRule]
    row_operations = [ChangeRule, RemoveRule]
    empty_text = "One approval by any approver is enough. Set a rule to name approvers, or to ask for several."

    def visible_to(self, person: User) -> QuerySet[Rule]:
        return selectors.rules(person).select_related("workspace")

    def applies_to(self, rule: Rule) -> str:
        return str(rule.tool or "Every other tool")

    def who_decides(self, rule: Rule) -> str:
        named = [*map(str, rule.approvers.all()), *(f"the group {group}" for group in rule.groups.all())]
        return (", ".join(named) or "Nobody: those named have gone") if rule.named else "Any approver"

    @admin.display(description="able to decide")
    def available(self, rule: Any) -> str:
        people = counted(rule.deciders, "person", "people")
        if rule.deciders >= rule.quorum:
            return people
        return format_html('<span class="tc-badge bad">Too few: {}</span>', people)

    @admin.display(description="approvals needed")
    def needed(self, rule: Rule) -> str:
        return f"{rule.quorum}, independent" if rule.independent else str(rule.quorum)

    def time_allowed(self, rule: Rule) -> str:
        now, seconds = timezone.now(), rule.expires_after_seconds
        return timeuntil(now + timedelta(seconds=seconds), now) if seconds >= 60 else counted(seconds, "second")
