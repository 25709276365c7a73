"""Workspaces, members, invitations and groups."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from workspaces import selectors
from workspaces.admin.base import BY_WORKSPACE, WorkspaceAdmin, lines, link
from workspaces.admin.operations import Operation, ShownOnce
from workspaces.models import Invitation, Member, Permission, Role, User, Workspace, WorkspaceGroup
from workspaces.permissions import can
from workspaces.services import groups, invitations, members
from workspaces.services.workspaces import SETTINGS, change_settings

_ROLES = {
    Role.OWNER: "runs the workspace, and holds every permission",
    Role.AUTHOR: "creates packages and agents",
    Role.APPROVER: "approves and rejects calls",
    Role.REVIEWER: "reads the audit log, and changes nothing",
    Role.MEMBER: "creates agents",
}


class _ForManagers(Operation):
    needs = Permission.MANAGE_MEMBERS

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return can(person, cls.needs, row.workspace) if row else super().offered(person, row)


class _WithRoles(_ForManagers):
    roles = forms.MultipleChoiceField(choices=[(role.value, f"{role.label}: {does}") for role, does in _ROLES.items()])


class _WithRolesAdmin(WorkspaceAdmin):
    @admin.display(description="roles")
    def role_names(self, row: Any) -> str:
        return ", ".join(row.roles).capitalize()


class ChangeSettings(Operation):
    title, icon, needs = "Change settings", "settings", Permission.MANAGE_WORKSPACE

    def prepare(self) -> None:
        self.fields.update(forms.fields_for_model(Workspace, SETTINGS))
        self.initial = forms.model_to_dict(self.row, SETTINGS)

    def perform(self, **given: Any) -> str:
        change_settings(self.row, **given, actor=self.actor)
        return "The settings were saved."


@admin.register(Workspace)
class WorkspacesAdmin(WorkspaceAdmin):
    workspace_path = "pk"
    list_display = fields = [*SETTINGS, "slug", "created_at"]
    row_operations = [ChangeSettings]


class Invite(_WithRoles):
    title, icon = "Invite someone", "person_add"
    explanation = "You get a link to send to them. It works once, for seven days."
    email = forms.EmailField(max_length=254)
    field_order = ["email"]

    def prepare(self) -> None:
        self.ask_for_workspace()

    def perform(self, **given: Any) -> ShownOnce:
        invitation, code = invitations.invite(**given, actor=self.actor)
        return ShownOnce(f"Send this link to {invitation.email}.", invitations.link_for(code))


class ChangeRoles(_WithRoles):
    title, icon = "Change roles", "badge"

    def prepare(self) -> None:
        self.initial = {"roles": self.row.roles}

    def perform(self, **given: Any) -> str:
        members.set_roles(self.row, **given, actor=self.actor)
        return f"The roles of {self.row} were saved."


class RemoveMember(_ForManagers):
    title, icon, dangerous = "Remove", "person_remove", True
    explanation = "Their tokens, permissions and grants end, and the agents that they own are suspended for good."

    def perform(self, **given: Any) -> str:
        members.remove_member(self.row, actor=self.actor)
        return f"{self.row} was removed."


@admin.register(Member)
class MemberAdmin(_WithRolesAdmin):
    list_display = ["email", "role_names", "workspace", "second_factor", "created_at"]
    fields = [*list_display, "access"]
    list_filter = [BY_WORKSPACE]
    search_fields = ["name"]
    ordering = ["name"]
    list_operations = [Invite]
    row_operations = [ChangeRoles, RemoveMember]

    def visible_to(self, person: User) -> QuerySet[Any]:
        protected = selectors.with_second_factor().filter(pk=OuterRef("person"))
        return selectors.members(person).select_related("workspace").annotate(protected=Exists(protected))

    @admin.display(ordering="name")
    def email(self, member: Member) -> str:
        return member.name

    def second_factor(self, member: Any) -> str:
        return "Set up" if member.protected else "Not set up"

    def access(self, member: Member) -> str:
        return lines(
            [
                link("Their own permissions", "grants_holding_changelist", q=member.name),
                link("Their grants", "grants_grant_changelist", subject=member.pk),
            ]
        )


class Withdraw(_ForManagers):
    title, icon, dangerous = "Withdraw", "close", True
    explanation = "The link stops working."

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return not row.closed_at

    def perform(self, **given: Any) -> str:
        invitations.withdraw_invitation(self.row, actor=self.actor)
        return f"The invitation of {self.row} was withdrawn."


@admin.register(Invitation)
class InvitationAdmin(_WithRolesAdmin):
    list_display = fields = ["email", "role_names", "workspace", "state", "invited_by", "expires_at"]
    list_filter = [BY_WORKSPACE]
    search_fields = ["email"]
    list_operations = [Invite]
    row_operations = [Withdraw]
    empty_text = "Nobody has been invited. Invite someone to get a link for them."

    def visible_to(self, person: User) -> QuerySet[Invitation]:
        return selectors.invitations(person)

    def state(self, invitation: Invitation) -> str:
        if invitation.closed_at:
            return "Accepted or withdrawn"
        return "Waiting" if invitation.expires_at > timezone.now() else "Expired"


class CreateGroup(_ForManagers):
    title, icon = "Create a group", "group_add"
    explanation = "A group holds permissions for all of its members."
    name = forms.CharField(max_length=100)

    def prepare(self) -> None:
        self.ask_for_workspace()

    def perform(self, **given: Any) -> str:
        return f"{groups.create_group(**given, actor=self.actor)} was created. Open it to choose its members."


class ChooseMembers(_ForManagers):
    title, icon = "Choose members", "group"

    def prepare(self) -> None:
        current = selectors.members(self.person).filter(workspace=self.row.workspace).values("person")
        people = User.objects.filter(pk__in=current).order_by("email")
        self.fields["members"] = forms.ModelMultipleChoiceField(people, required=False)
        self.initial = {"members": list(self.row.user_set.all())}

    def perform(self, **given: Any) -> str:
        groups.set_members(self.row, list(given["members"]), actor=self.actor)
        return f"The members of {self.row} were saved."


class DeleteGroup(_ForManagers):
    title, icon, dangerous = "Delete group", "delete", True
    explanation = "Its members lose the permissions that they held through it."

    def perform(self, **given: Any) -> str:
        groups.delete_group(self.row, actor=self.actor)
        return f"{self.row} was deleted."


@admin.register(WorkspaceGroup)
class GroupAdmin(WorkspaceAdmin):
    list_display = fields = ["label", "workspace", "members"]
    list_filter = [BY_WORKSPACE]
    search_fields = ["label"]
    list_operations = [CreateGroup]
    row_operations = [ChooseMembers, DeleteGroup]
    empty_text = "There are no groups. Create one to give permissions to several people at once."

    def visible_to(self, person: User) -> QuerySet[WorkspaceGroup]:
        return selectors.groups(person).prefetch_related("user_set")

    def members(self, group: WorkspaceGroup) -> str:
        return ", ".join(sorted(person.email for person in group.user_set.all())) or "Nobody yet"
