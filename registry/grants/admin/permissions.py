"""The permissions that people and groups hold beyond their roles."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet

from foundation.errors import Invalid
from registry.grants import holdings, selectors
from registry.grants.models import Holding
from registry.selectors import packages, tools
from workspaces.admin.base import BY_WORKSPACE, WorkspaceAdmin
from workspaces.admin.operations import Operation
from workspaces.models import Permission, User
from workspaces.permissions import workspaces_of
from workspaces.selectors import automations, groups, members, workspace


class GivePermission(Operation):
    title, icon, needs = "Give a permission", "add", Permission.CREATE_AGENT
    explanation = "On one package, tool or agent, or on a whole workspace. You can give only what you hold yourself."
    permission = forms.ChoiceField(label="May", choices=Permission.choices)

    def prepare(self) -> None:
        person, mine = self.person, list(workspaces_of(self.person).order_by("name"))
        holders = [(it.workspace_id, it.ref, it.name) for it in members(person)]
        holders += [(it.workspace_id, it.ref, f"The group {it.label}") for it in groups(person)]
        objects = [(it.pk, "workspace", "Everything in the workspace") for it in mine]
        objects += [(it.workspace_id, f"package:{it.name}", f"The package {it.name}") for it in packages(person)]
        objects += [(it.workspace_id, f"tool:{it.name}", f"The tool {it.name}") for it in tools(person)]
        agents = automations(person).filter(suspended_at=None)
        objects += [(it.workspace_id, it.ref, f"The {it.kind} {it.name}") for it in agents]
        for name, label, entries in (("holder", "Who", holders), ("object", "On", objects)):
            entries.sort(key=lambda entry: entry[2])
            choices = [
                (it.name, [(f"{it.slug} {ref}", text) for where, ref, text in entries if where == it.pk]) for it in mine
            ]
            self.fields[name] = forms.ChoiceField(label=label, choices=[("", "---------"), *choices])
        self.order_fields(["holder", "permission", "object"])

    def perform(self, **given: Any) -> str:
        (slug, holder), (other, target) = given["holder"].split(" ", 1), given["object"].split(" ", 1)
        if slug != other:
            raise Invalid("Choose a holder and an object of the same workspace.")
        return f"{holdings.give(workspace(self.actor, slug), holder, given['permission'], target, actor=self.actor)}."


class TakeBack(Operation):
    title, icon, dangerous = "Take back", "block", True

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return GivePermission.offered(person, None)

    def perform(self, **given: Any) -> str:
        holdings.take(self.row, actor=self.actor)
        return "The permission was taken back."


@admin.register(Holding)
class HoldingAdmin(WorkspaceAdmin):
    list_display = fields = ["who", "may", "on", "workspace"]
    list_filter = ["permission", BY_WORKSPACE]
    search_fields = ["person__email", "group__label", "object_name"]
    ordering = ["object_name", "permission"]
    list_operations = [GivePermission]
    row_operations = [TakeBack]
    empty_text = "Everyone has only what their roles give. Give a permission to add to that."

    def visible_to(self, person: User) -> QuerySet[Holding]:
        return selectors.holdings(person).select_related("workspace")

    def who(self, holding: Holding) -> str:
        return f"The group {holding.group}" if holding.group else str(holding.person)

    @admin.display(ordering="permission")
    def may(self, holding: Holding) -> str:
        return holding.get_permission_display()

    @admin.display(ordering="object_name")
    def on(self, holding: Holding) -> str:
        return f"the {holding.object_kind} {holding.object_name}"
