"""What the forms for rules and for budgets share."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from foundation.errors import Invalid
from registry.models import Tool
from workspaces.admin.operations import Operation
from workspaces.models import Permission


class Setting(Operation):
    """A change that those who run a workspace may make."""

    needs = Permission.MANAGE_WORKSPACE

    def choose(self, name: str, among: QuerySet[Any], field: Any = forms.ModelChoiceField, **options: Any) -> None:
        """An optional field for things in the row's workspace or, with no row, in any that the person runs."""
        workspaces = [self.row.workspace] if self.row else list(self.workspaces(self.person))
        found = among.filter(workspace__in=workspaces).select_related("workspace")
        self.fields[name] = choice = field(found, required=False, **options)
        if len(workspaces) > 1:
            choice.label_from_instance = lambda row: f"{row} (in {row.workspace})"

    def choose_tool(self) -> None:
        self.choose("tool", Tool.objects.filter(deleted_at=None).order_by("name"), empty_label="Every tool")

    @staticmethod
    def check_within(workspace: Any, *chosen: Any) -> None:
        for row in chosen:
            if row and row.workspace_id != workspace.id:
                raise Invalid(f"{row} is not in the workspace {workspace}.")
