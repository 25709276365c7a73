"""Packages."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.html import format_html

from foundation.errors import Refusal
from registry import selectors
from registry.models import Package, Scope
from registry.services import drafts, publishing
from runtime.authoring import hosting
from runtime.authoring.admin.base import OnPackage, Remove, source_of
from runtime.authoring.admin.drafts import CreatePackage, EditSource, TestDraft
from runtime.authoring.admin.instances import Upgrade
from runtime.authoring.admin.secrets import SECRET_OPERATIONS
from runtime.authoring.selectors.proposals import describe
from runtime.authoring.services import withdrawal
from workspaces.admin.base import BY_WORKSPACE, WorkspaceAdmin, lines, link
from workspaces.models import User


class Publish(OnPackage):
    title, icon = "Publish", "publish"
    digest = forms.CharField(widget=forms.HiddenInput)
    tools = forms.BooleanField(label="Create its tools, if it has none yet", initial=True, required=False)

    def prepare(self) -> None:
        self.initial = {"digest": self.row.draft.digest}
        self.explain("bundle", lambda: describe(self.row.draft))

    def perform(self, **given: Any) -> str:
        done = publishing.publish(self.row, **given, actor=self.actor)
        waits = done.in_use not in (None, done.version)
        return f"Version {done.version} is published." + (" Its tools change when you upgrade." if waits else "")


class ChangeScope(OnPackage):
    title, icon = "Who sees it", "visibility"
    scope = forms.ChoiceField(choices=Scope.choices)

    def prepare(self) -> None:
        self.initial = {"scope": self.row.scope}

    def perform(self, **given: Any) -> str:
        drafts.set_scope(self.row, **given, actor=self.actor)
        return "The scope was saved."


class Disable(OnPackage):
    title, icon, dangerous = "Disable", "block", True
    explanation = "Its tools and UI stop at once, and its open calls end. Grants are kept."

    @classmethod
    def applies(cls, row: Any) -> bool:
        return row.disabled_at is None

    def perform(self, **given: Any) -> str:
        return f"{self.row} is disabled. Open calls: {withdrawal.disable(self.row, actor=self.actor)}."


class Enable(OnPackage):
    title, icon = "Enable", "play_arrow"

    @classmethod
    def applies(cls, row: Any) -> bool:
        return row.disabled_at is not None

    def perform(self, **given: Any) -> str:
        withdrawal.enable(self.row, actor=self.actor)
        return f"{self.row} is enabled."


@admin.register(Package)
class PackageAdmin(WorkspaceAdmin):
    list_display = ["name", "kind", "scope", "workspace", "created_by", "disabled_at"]
    list_filter = [BY_WORKSPACE]
    search_fields = ["name"]
    fields = ["name", "kind", "scope", "disabled_at", "in_use", "more", "source"]
    empty_text = "Create a package here, or run toolcrib init and toolcrib push."
    list_operations = [CreatePackage]
    row_operations = [EditSource, TestDraft, Publish, Upgrade, *SECRET_OPERATIONS]
    row_operations += [ChangeScope, Disable, Enable, Remove]

    def visible_to(self, person: User) -> QuerySet[Package]:
        return selectors.packages(person).select_related("workspace", "created_by")

    @admin.display(description="Version in use")
    def in_use(self, package: Package) -> str:
        bundle = selectors.default_instance(package).bundle
        return f"{bundle.version}{' (revoked)' if bundle.revoked_at else ''}" if bundle else "None"

    @admin.display(description="See also")
    def more(self, package: Package) -> str:
        found = [
            link("Versions", "registry_bundle_changelist", package__id__exact=package.pk),
            link("Instances", "registry_instance_changelist", package__id__exact=package.pk),
            link("Descriptors of named tools", "registry_descriptor_changelist", q=package.name),
            link("Your tests and their outcomes", "authoring_drafttest_changelist", q=package.name),
        ]
        try:
            hosting.served(package)
        except Refusal:
            return lines(found)
        return lines([*found, format_html('<a href="{}">Hosted UI</a>', reverse("hosted-ui", args=[package.pk]))])

    @admin.display(description="Draft")
    def source(self, package: Package) -> str:
        return source_of(selectors.draft_of(package))
