"""Workspaces and their subjects in the admin site."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import QuerySet

from foundation.admin_base import ReadOnlyAdmin
from workspaces import selectors
from workspaces.models import (
    Invitation,
    Permission,
    Revision,
    Subject,
    Token,
    Turn,
    User,
    Workspace,
    WorkspaceGroup,
    WorkspaceGroupPermission,
    WorkspaceUserPermission,
)
from workspaces.permissions import permitted, workspaces_of

admin.site.unregister(Group)


class WorkspaceAdmin(ReadOnlyAdmin):
    """Shows rows of the person's workspaces: all of them, or those in which they hold `permission`."""

    workspace_path = "workspace"
    permission: Permission | None = None

    def visible_to(self, person: User) -> QuerySet[Any]:
        workspaces = workspaces_of(person)
        if self.permission:
            workspaces = permitted(person, self.permission, workspaces)
        return self.model._default_manager.filter(**{f"{self.workspace_path}__in": workspaces})


class ObjectPermissionAdmin(WorkspaceAdmin):
    workspace_path = "content_object__workspace"
    permission = Permission.MANAGE_MEMBERS


@admin.register(Workspace)
class WorkspacesAdmin(WorkspaceAdmin):
    workspace_path = "pk"
    list_display = ["name", "slug", "created_at"]


@admin.register(WorkspaceUserPermission, WorkspaceGroupPermission)
class WorkspacePermissionAdmin(ObjectPermissionAdmin):
    workspace_path = "content_object"


@admin.register(User)
class UserAdmin(ReadOnlyAdmin):
    list_display = fields = ["email", "name"]

    def visible_to(self, person: User) -> QuerySet[User]:
        return User.objects.filter(pk__in=selectors.members(person).values("person"))


@admin.register(WorkspaceGroup)
class GroupAdmin(WorkspaceAdmin):
    list_display = fields = ["label", "workspace"]


@admin.register(Subject)
class SubjectAdmin(WorkspaceAdmin):
    list_display = ["name", "kind", "person", "workspace", "suspended_at"]
    list_filter = ["kind"]
    search_fields = ["name"]


@admin.register(Turn, Revision)
class BookkeepingAdmin(WorkspaceAdmin):
    permission = Permission.REVIEW_LOG
    list_display = ["__str__", "workspace"]


@admin.register(Token)
class TokenAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "subject", "workspace", "expires_at", "revoked_at"]

    def visible_to(self, person: User) -> QuerySet[Token]:
        return selectors.tokens(person).select_related("workspace")


@admin.register(Invitation)
class InvitationAdmin(ReadOnlyAdmin):
    list_display = ["email", "roles", "workspace", "expires_at", "closed_at"]

    def visible_to(self, person: User) -> QuerySet[Invitation]:
        return selectors.invitations(person)
