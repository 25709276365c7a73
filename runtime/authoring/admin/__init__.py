"""The registry in the admin site."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html

from foundation.errors import Refusal
from registry import models, selectors
from runtime.authoring import hosting
from runtime.authoring.admin import operations as do
from runtime.authoring.models import DraftTest
from runtime.authoring.selectors import describe, draft_tests, report_of
from workspaces.admin.base import BY_WORKSPACE, UnlistedAdmin, WorkspaceAdmin, lines, link
from workspaces.models import User

_SECRETS = [do.SetSecret, do.ConfirmHosts, do.DeleteSecret]


def _source(bundle: models.Bundle) -> str:
    try:
        return render_to_string("authoring/bundle.html", {"it": describe(bundle)})
    except Refusal as refusal:
        return refusal.message


@admin.register(models.Package)
class PackageAdmin(WorkspaceAdmin):
    list_display = ["name", "kind", "scope", "workspace", "created_by", "disabled_at"]
    list_filter = [BY_WORKSPACE]
    search_fields = ["name"]
    fields = ["name", "kind", "scope", "disabled_at", "in_use", "more", "source"]
    empty_text = "Create a package here, or run toolcrib init and toolcrib push."
    list_operations = [do.CreatePackage]
    row_operations = [do.EditSource, do.TestDraft, do.Publish, do.Upgrade, *_SECRETS]
    row_operations += [do.ChangeScope, do.Disable, do.Enable, do.Remove]

    def visible_to(self, person: User) -> QuerySet[models.Package]:
        return selectors.packages(person).select_related("workspace", "created_by")

    @admin.display(description="Version in use")
    def in_use(self, package: models.Package) -> str:
        bundle = selectors.default_instance(package).bundle
        return f"{bundle.version}{' (revoked)' if bundle.revoked_at else ''}" if bundle else "None"

    @admin.display(description="See also")
    def more(self, package: models.Package) -> str:
        found = [
            link("Versions", "registry_bundle_changelist", package__id__exact=package.pk),
            link("Instances", "registry_instance_changelist", package__id__exact=package.pk),
            link("Named tools", "registry_descriptor_changelist", q=package.name),
            link("Your tests and their outcomes", "authoring_drafttest_changelist", q=package.name),
        ]
        try:
            hosting.served(package)
        except Refusal:
            return lines(found)
        return lines([*found, format_html('<a href="{}">Hosted UI</a>', reverse("hosted-ui", args=[package.pk]))])

    @admin.display(description="Draft")
    def source(self, package: models.Package) -> str:
        return _source(selectors.draft_of(package))


@admin.register(models.Bundle)
class BundleAdmin(WorkspaceAdmin):
    list_display = ["__str__", "digest", "published_at", "revoked_at"]
    search_fields = ["package__name", "digest"]
    fields = ["package", "version", "published_by", "published_at", "revoked_at", "source"]
    empty_text = "Publish a package, and its versions are listed here."
    row_operations = [do.CreateInstance, do.PublishDescriptor, do.Revoke]

    def visible_to(self, person: User) -> QuerySet[models.Bundle]:
        return selectors.versions(person).select_related("package")

    def source(self, bundle: models.Bundle) -> str:
        return _source(bundle)


@admin.register(models.BundleFile)
class BundleFileAdmin(UnlistedAdmin):
    list_display = fields = ["path", "bundle"]

    def visible_to(self, person: User) -> QuerySet[models.BundleFile]:
        files = models.BundleFile.objects.filter(bundle__package__in=selectors.packages(person))
        return files.select_related("bundle__package").defer("content", "bundle__manifest")


@admin.register(models.Descriptor)
class DescriptorAdmin(WorkspaceAdmin):
    list_display = ["name", "bundle", "scope", "isolated", "created_at"]
    search_fields = ["name", "bundle__package__name"]
    fields = [*list_display, "digest", "action", "description", "builtins", "input_schema", "output_schema"]
    empty_text = "Open a published version, and publish a named tool from it."
    row_operations = [do.UseDescriptor, do.Remove]

    def visible_to(self, person: User) -> QuerySet[models.Descriptor]:
        named = selectors.descriptors(person).exclude(name="")
        return named.select_related("bundle__package").defer("bundle__manifest")


@admin.register(models.Instance)
class InstanceAdmin(WorkspaceAdmin):
    list_display = ["name", "package", "addon", "bundle"]
    search_fields = ["name"]
    fields = [*list_display, "environment"]
    empty_text = "Every package has an instance. Create a package first."
    row_operations = [do.Upgrade, do.SetEnvironment, *_SECRETS, do.Remove]

    def visible_to(self, person: User) -> QuerySet[models.Instance]:
        return selectors.instances(person).select_related("package", "bundle__package").defer("bundle__manifest")


@admin.register(models.Secret)
class SecretAdmin(WorkspaceAdmin):
    list_display = fields = ["name", "instance", "confirmed_for", "set_by", "set_at"]
    empty_text = "Open a package that declares a secret, and set it there."

    def confirmed_for(self, secret: models.Secret) -> str:
        return ", ".join(secret.hosts) or "No host"

    def visible_to(self, person: User) -> QuerySet[models.Secret]:
        return selectors.secrets(person).select_related("instance", "set_by")


@admin.register(models.Tool)
class ToolAdmin(WorkspaceAdmin):
    list_display = ["name", "mcp_name", "workspace"]
    list_filter = [BY_WORKSPACE]
    search_fields = ["name"]
    fields = [*list_display, "instance"]
    empty_text = "Publish a package, and its tools are listed here."

    def visible_to(self, person: User) -> QuerySet[models.Tool]:
        return selectors.tools(person).select_related("workspace")


@admin.register(DraftTest)
class DraftTestAdmin(UnlistedAdmin):
    list_display = ["__str__", "bundle", "status", "created_at"]
    search_fields = ["bundle__package__name"]
    fields = ["bundle", "action", "status", "created_at", "outcome"]
    empty_text = "Open a package, and test its draft."

    def visible_to(self, person: User) -> QuerySet[Any]:
        return draft_tests(person).select_related("bundle__package").defer("bundle__manifest")

    def outcome(self, test: DraftTest) -> str:
        text = report_of(test.pk, DraftTest.objects.all()).outcome.decode()
        return format_html('<pre class="tc-code">{}</pre>', text) if text else "None yet."
