"""The registry in the admin site."""

from django.contrib import admin

from registry import models
from workspaces.admin import ObjectPermissionAdmin, WorkspaceAdmin
from workspaces.models import Permission

admin.site.register(
    [
        models.PackageUserPermission,
        models.PackageGroupPermission,
        models.ToolUserPermission,
        models.ToolGroupPermission,
    ],
    ObjectPermissionAdmin,
)


@admin.register(models.Package)
class PackageAdmin(WorkspaceAdmin):
    list_display = ["name", "kind", "workspace", "created_by", "disabled_at"]
    search_fields = ["name"]


@admin.register(models.Bundle)
class BundleAdmin(WorkspaceAdmin):
    list_display = ["package", "version", "digest", "published_at", "revoked_at"]


@admin.register(models.BundleFile)
class BundleFileAdmin(WorkspaceAdmin):
    workspace_path = "bundle__workspace"
    list_display = fields = ["path", "bundle"]


@admin.register(models.Descriptor)
class DescriptorAdmin(WorkspaceAdmin):
    list_display = ["action", "bundle", "scope"]


@admin.register(models.Instance)
class InstanceAdmin(WorkspaceAdmin):
    list_display = ["name", "package", "bundle"]


@admin.register(models.Secret)
class SecretAdmin(WorkspaceAdmin):
    permission = Permission.MANAGE_SECRETS
    list_display = fields = ["name", "instance", "hosts", "set_by", "set_at"]


@admin.register(models.Tool)
class ToolAdmin(WorkspaceAdmin):
    list_display = ["name", "mcp_name", "workspace"]
    search_fields = ["name"]
