"""Tables that other pages tell of, and other apps' pages that would write around the services."""

from django.contrib import admin
from django.db.models import QuerySet

from workspaces import models, selectors
from workspaces.admin.base import ObjectPermissionAdmin, UnlistedAdmin
from workspaces.models import Permission, User

for _model in list(admin.site._registry):
    if _model._meta.app_label in ("auth", "account", "socialaccount", "mfa"):
        admin.site.unregister(_model)

admin.site.register([models.SubjectUserPermission, models.SubjectGroupPermission], ObjectPermissionAdmin)


@admin.register(models.WorkspaceUserPermission, models.WorkspaceGroupPermission)
class WorkspacePermissionAdmin(ObjectPermissionAdmin):
    workspace_path = "content_object"


@admin.register(User)
class UserAdmin(UnlistedAdmin):
    list_display = fields = ["email", "name"]

    def visible_to(self, person: User) -> QuerySet[User]:
        return User.objects.filter(pk__in=selectors.members(person).values("person"))


@admin.register(models.Subject)
class SubjectAdmin(UnlistedAdmin):
    list_display = fields = ["name", "kind", "person", "workspace", "suspended_at"]
    list_filter = ["kind"]
    search_fields = ["name"]

    def visible_to(self, person: User) -> QuerySet[models.Subject]:
        return selectors.subjects(person).exclude(kind=models.SubjectKind.SESSION) | selectors.sessions(person)


@admin.register(models.Turn, models.Revision)
class BookkeepingAdmin(UnlistedAdmin):
    permission = Permission.REVIEW_LOG
    list_display = ["__str__", "workspace"]
