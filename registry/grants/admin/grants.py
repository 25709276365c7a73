"""Grants."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from unfold.decorators import action

from foundation import jsontext
from foundation.display import badge
from foundation.errors import Invalid, Refusal
from registry import builtins
from registry.grants import matrix, selectors, services
from registry.grants.models import Grant, Mode
from registry.grants.terms import Terms, limits_in_words
from registry.models import Tool
from workspaces.actors import Actor
from workspaces.admin.agents import SubjectField
from workspaces.admin.base import BY_WORKSPACE, WorkspaceAdmin
from workspaces.admin.operations import Operation
from workspaces.models import Permission, User
from workspaces.permissions import can, permitted
from workspaces.selectors import subjects


def _grantable(person: User) -> QuerySet[Tool]:
    return permitted(person, Permission.GRANT_TOOL, Tool.objects.filter(deleted_at=None))


class GrantTool(Operation):
    title, icon, needs = "Grant a tool", "add", Permission.GRANT_TOOL
    explanation = "Where several grants cover a call, deny beats ask, and ask beats allow."
    mode = forms.ChoiceField(
        required=False,
        choices=[
            ("", "The tool's default: ask if it can change things outside, or else allow"),
            (Mode.ALLOW.value, "Allow: calls run at once"),
            (Mode.ASK.value, "Ask: a person approves each call"),
            (Mode.DENY.value, "Deny: calls are refused, whatever other grants say"),
        ],
    )
    independent = forms.BooleanField(required=False, label="The approver must not be the responsible person")
    condition = forms.CharField(required=False, help_text="A CEL expression, such as: args.amount &lt; 100")
    scope = forms.CharField(required=False, help_text='Values of the scope fields, such as: {"region": ["eu", "uk"]}')
    days = forms.IntegerField(required=False, label="Days until it expires", min_value=1, max_value=36_500)

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return super().offered(person, row) or _grantable(person).exists()

    def prepare(self) -> None:
        names = {*_grantable(self.person).values_list("name", flat=True)}
        if self.workspaces(self.person).exists():
            names.update(builtins.declared())
        ordered = sorted(names, key=lambda name: (name in builtins.declared(), name))
        self.fields["subject"] = SubjectField(subjects(self.person), label="To")
        self.fields["tool"] = forms.ChoiceField(choices=[("", "---------"), *((name, name) for name in ordered)])
        self.order_fields(["subject", "tool"])

    def perform(self, **given: Any) -> str:
        days, scope = given.pop("days"), jsontext.loads((given.pop("scope") or "{}").encode())
        if not isinstance(scope, dict):
            raise Invalid("scope: Write a JSON object, with a value or a list for each field.")
        expires_at = days and timezone.now() + timedelta(days=days)
        grant = services.grant_tool(**given, scope=scope, expires_at=expires_at, actor=self.actor)
        return f"{grant.subject} now holds: {Terms.of(grant)}."


class RevokeGrant(Operation):
    title, icon, dangerous = "Revoke", "block", True
    explanation = "It stops counting at once. Waiting calls that no other grant permits are ended."

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return not row.revoked_at and can(person, Permission.GRANT_TOOL, row.tool)

    def perform(self, **given: Any) -> str:
        services.revoke_grant(self.row, actor=self.actor)
        return "The grant was revoked."


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("in_force", "In force"), ("expired", "Expired"), ("revoked", "Revoked")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Grant]) -> QuerySet[Grant]:
        state = self.value() or ""
        return selectors.in_state(queryset, state if state in dict(self.lookup_choices) else "all")


@admin.register(Grant)
class GrantAdmin(WorkspaceAdmin):
    list_display = ["subject", "tool", "mode_label", "terms", "state", "workspace"]
    fields = [*list_display, "created_by", "created_at"]
    list_filter = [StateFilter, "mode", BY_WORKSPACE]
    search_fields = ["subject__name", "tool__name"]
    actions = ["revoke_selected"]
    actions_list = ["show_matrix"]
    list_operations = [GrantTool]
    row_operations = [RevokeGrant]
    empty_text = "Nothing is granted, so nothing can be called. Grant a tool to an agent."

    def visible_to(self, person: User) -> QuerySet[Grant]:
        return selectors.grants(person).select_related("workspace")

    @admin.display(description="mode", ordering="mode")
    def mode_label(self, grant: Grant) -> str:
        return badge(grant.mode)

    def terms(self, grant: Grant) -> str:
        return limits_in_words(Terms.of(grant).as_json()) or "every call"

    def state(self, grant: Grant) -> str:
        if grant.revoked_at:
            return f"Revoked on {grant.revoked_at:%Y-%m-%d}"
        return "Expired" if grant.expires_at and grant.expires_at <= timezone.now() else "In force"

    @admin.action(description="Revoke the selected grants")
    def revoke_selected(self, request: Any, grants: QuerySet[Grant]) -> None:
        try:
            with transaction.atomic():
                for grant in grants.order_by("workspace"):
                    services.revoke_grant(grant, actor=Actor.of(request.user))
        except Refusal as refusal:
            messages.error(request, f"Nothing was revoked. {refusal.message}")
        else:
            messages.success(request, "The selected grants were revoked.")

    @action(description="Agents by tools", url_path="matrix", icon="grid_on")
    def show_matrix(self, request: Any) -> HttpResponse:
        found = matrix.of(request.user, request.GET.get("workspace"), request.GET.get("page"))
        return self.page(request, "grants/matrix.html", {"matrix": found})
