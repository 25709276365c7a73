"""Instances."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet

from foundation.errors import Invalid
from foundation.readable import laid_out
from registry import selectors
from registry.models import Instance
from registry.services import instances
from runtime.authoring.admin.base import OnPackage, Remove, instance_of
from runtime.authoring.admin.secrets import SECRET_OPERATIONS
from runtime.authoring.selectors import changes
from workspaces.admin.base import WorkspaceAdmin
from workspaces.models import User


class Upgrade(OnPackage):
    title, icon = "Upgrade or roll back", "swap_vert"
    seen = forms.CharField(widget=forms.HiddenInput, required=False)
    acknowledge = forms.BooleanField(label="I accept any widened authority shown above", required=False)

    def prepare(self) -> None:
        self.target = instance_of(self.row)
        names = list(selectors.published(self.target.package).filter(revoked_at=None).values_list("version", flat=True))
        self.fields["version"] = forms.ChoiceField(choices=[(name, name) for name in names])
        self.order_fields(["version"])
        chosen = self.data.get("version") or (names[0] if names else "")
        self.initial = {"version": chosen, "seen": chosen}
        self.unseen = self.data.get("seen") != chosen
        if self.is_bound and self.unseen:
            self.data = {"version": chosen, "seen": chosen}
        if chosen in names:
            self.explain("upgrade", lambda: changes.upgrade_preview(self.target, chosen, actor=self.actor))

    def perform(self, **given: Any) -> str:
        if self.unseen:
            raise Invalid("Read the difference for this version, then send the form again.")
        instances.upgrade(self.target, given["version"], actor=self.actor, acknowledge=given["acknowledge"])
        return f"{self.target} runs version {given['version']}."


class SetEnvironment(OnPackage):
    title, icon = "Set environment", "tune"
    environment = forms.JSONField(required=False, help_text="A JSON object of text values. It is not secret.")

    def prepare(self) -> None:
        self.initial = {"environment": self.row.environment}

    def perform(self, **given: Any) -> str:
        if not isinstance(environment := given["environment"] or {}, dict):
            raise Invalid("The environment is a JSON object.")
        instances.set_environment(self.row, environment, actor=self.actor)
        return "The environment was saved."


@admin.register(Instance)
class InstanceAdmin(WorkspaceAdmin):
    list_display = ["name", "package", "addon", "version"]
    search_fields = ["name"]
    fields = [*list_display, "variables"]
    empty_text = "Every package has an instance. Create a package first."
    row_operations = [Upgrade, SetEnvironment, *SECRET_OPERATIONS, Remove]

    def visible_to(self, person: User) -> QuerySet[Instance]:
        return selectors.instances(person).select_related("package", "bundle").defer("bundle__manifest")

    def version(self, instance: Instance) -> str:
        return instance.bundle.version if instance.bundle else "None yet"

    @admin.display(description="environment")
    def variables(self, instance: Instance) -> str:
        return laid_out(instance.environment)
