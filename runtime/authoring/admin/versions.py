"""Published versions."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet

from registry import selectors
from registry.models import Bundle, BundleFile
from registry.services import instances
from runtime.authoring.admin.base import OnVersion, source_of
from runtime.authoring.admin.tools import PublishDescriptor
from runtime.authoring.selectors import changes
from runtime.authoring.services import withdrawal
from workspaces.admin.base import UnlistedAdmin, WorkspaceAdmin
from workspaces.models import User


class Revoke(OnVersion):
    title, icon, dangerous = "Revoke", "gpp_bad", True
    reason = forms.CharField(max_length=2000)

    def prepare(self) -> None:
        self.explain("reach", lambda: changes.reach(self.row, actor=self.actor))

    def perform(self, **given: Any) -> str:
        return f"{self.row} is revoked. Open calls: {withdrawal.revoke(self.row, **given, actor=self.actor)}."


class CreateInstance(OnVersion):
    title, icon = "New instance", "content_copy"
    name = forms.CharField(max_length=64, help_text="It replaces the package's name in the names of its tools.")
    addon = forms.CharField(label="Only this add-on", required=False)

    def perform(self, **given: Any) -> str:
        made = instances.create_instance(self.row.package, **given, version=self.row.version, actor=self.actor)
        return f"The instance {made} was created."


@admin.register(Bundle)
class BundleAdmin(WorkspaceAdmin):
    list_display = ["__str__", "digest", "published_at", "revoked_at"]
    search_fields = ["package__name", "digest"]
    fields = ["package", "version", "published_by", "published_at", "revoked_at", "source"]
    empty_text = "Publish a package, and its versions are listed here."
    row_operations = [CreateInstance, PublishDescriptor, Revoke]

    def visible_to(self, person: User) -> QuerySet[Bundle]:
        return selectors.versions(person).select_related("package")

    def source(self, bundle: Bundle) -> str:
        return source_of(bundle)


@admin.register(BundleFile)
class BundleFileAdmin(UnlistedAdmin):
    list_display = fields = ["path", "bundle"]

    def visible_to(self, person: User) -> QuerySet[BundleFile]:
        files = BundleFile.objects.filter(bundle__package__in=selectors.packages(person))
        return files.select_related("bundle__package").defer("content", "bundle__manifest")
