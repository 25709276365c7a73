"""What the registry's admin pages share."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.template.loader import render_to_string

from foundation.errors import Refusal
from registry import selectors
from registry.models import Bundle, Instance, Package
from registry.services import descriptors
from runtime.authoring.selectors.proposals import describe
from runtime.authoring.services import withdrawal
from workspaces.admin.operations import Operation
from workspaces.models import Permission, User
from workspaces.permissions import can


def _package_of(row: Any) -> Package:
    return row if isinstance(row, Package) else row.package if hasattr(row, "package") else row.bundle.package


def instance_of(row: Any) -> Instance:
    return selectors.default_instance(row) if isinstance(row, Package) else row


def source_of(bundle: Bundle) -> str:
    try:
        return render_to_string("authoring/bundle.html", {"it": describe(bundle)})
    except Refusal as refusal:
        return refusal.message


class OnPackage(Operation):
    needs = Permission.PUBLISH_PACKAGE

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return cls.applies(row) and can(person, cls.needs, _package_of(row))

    @classmethod
    def applies(cls, row: Any) -> bool:
        return True

    def explain(self, template: str, read: Callable[[], Any]) -> None:
        """Show what is at stake above the form. A refusal is shown when the form is sent."""
        with suppress(Refusal):
            vars(self)["explanation"] = render_to_string(f"authoring/{template}.html", {"it": read()})


class OnVersion(OnPackage):
    @classmethod
    def applies(cls, row: Any) -> bool:
        return row.revoked_at is None


class Remove(OnPackage):
    title, icon, dangerous = "Delete for good", "delete", True
    explanation = "Its tools, grants and secrets go too. What the log refers to is kept."

    def perform(self, **given: Any) -> str:
        if isinstance(self.row, Package):
            withdrawal.delete_package(self.row, actor=self.actor)
        elif isinstance(self.row, Instance):
            withdrawal.delete_instance(self.row, actor=self.actor)
        else:
            withdrawal.delete_named_tool(descriptors.tool_of(self.row), actor=self.actor)
        return f"{self.row.name} was deleted."
