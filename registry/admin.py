"""The registry's permissions in the admin site. Its other pages span apps, and are in `runtime.authoring.admin`."""

from django.contrib import admin

from registry import models
from workspaces.admin import ObjectPermissionAdmin

admin.site.register(
    [
        models.PackageUserPermission,
        models.PackageGroupPermission,
        models.ToolUserPermission,
        models.ToolGroupPermission,
    ],
    ObjectPermissionAdmin,
)
