"""Tools, and the descriptors of named tools."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet

from foundation.readable import laid_out
from foundation.stored import parsed
from registry import builtins, bundles, selectors
from registry.models import Descriptor, Scope, Tool
from registry.services import descriptors
from runtime.authoring.admin.base import OnPackage, OnVersion, Remove
from runtime.authoring.selectors import changes
from workspaces.admin.base import BY_WORKSPACE, WorkspaceAdmin, lines
from workspaces.models import User


class PublishDescriptor(OnVersion):
    title, icon = "Publish a named tool", "label"
    explanation = "Its schemas and digest are copied from this version. A later publication waits for an upgrade."
    name = forms.CharField(max_length=64, help_text="Such as custom_sum_values.")
    description = forms.CharField(max_length=10_000, required=False)
    scope = forms.ChoiceField(choices=Scope.choices)
    isolated = forms.BooleanField(label="Isolated: no secrets and no network", initial=True, required=False)

    def prepare(self) -> None:
        actions = [action.id for action in bundles.manifest_of(self.row.id).actions if not action.private]
        self.fields["action"] = forms.ChoiceField(choices=[(name, name) for name in actions])
        self.fields["builtins"] = forms.MultipleChoiceField(
            label="Built-in tools that it may call",
            choices=[(name, name) for name in builtins.read_only()],
            required=False,
        )

    def perform(self, **given: Any) -> str:
        made = descriptors.publish_descriptor(self.row.package, self.row.version, **given, actor=self.actor)
        return f"{made} is published."


class UseDescriptor(OnPackage):
    title, icon = "Upgrade to this", "swap_vert"
    acknowledge = forms.BooleanField(label="I accept any widened authority shown above", required=False)

    def prepare(self) -> None:
        self.explain("upgrade", lambda: changes.tool_upgrade_preview(self.row, actor=self.actor))

    def perform(self, **given: Any) -> str:
        descriptors.upgrade_tool(self.row, **given, actor=self.actor)
        return f"{self.row.name} runs version {self.row.bundle.version}."


@admin.register(Descriptor)
class DescriptorAdmin(WorkspaceAdmin):
    list_display = ["name", "version", "scope", "isolated", "created_at"]
    search_fields = ["name", "bundle__package__name"]
    fields = [*list_display, "digest", "action", "description", "may_call", "takes", "returns"]
    empty_text = "A descriptor is one publication of a named tool. Open a version to publish one from it."
    row_operations = [UseDescriptor, Remove]

    def visible_to(self, person: User) -> QuerySet[Descriptor]:
        return selectors.descriptors(person)

    def version(self, descriptor: Descriptor) -> str:
        return str(descriptor.bundle)

    def may_call(self, descriptor: Descriptor) -> str:
        return lines(descriptor.builtins or (), "No built-in tool")

    def takes(self, descriptor: Descriptor) -> str:
        return laid_out(parsed(descriptor.input_schema))

    def returns(self, descriptor: Descriptor) -> str:
        return laid_out(parsed(descriptor.output_schema)) if descriptor.output_schema else "Anything"


@admin.register(Tool)
class ToolAdmin(WorkspaceAdmin):
    list_display = ["name", "mcp_name", "workspace"]
    list_filter = [BY_WORKSPACE]
    search_fields = ["name"]
    fields = [*list_display, "instance"]
    empty_text = "Publish a package, and its tools are listed here."

    def visible_to(self, person: User) -> QuerySet[Tool]:
        return selectors.tools(person).select_related("workspace")
