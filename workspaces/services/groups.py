"""Groups of members. Putting someone in a group hands them everything that it holds."""

from collections.abc import Collection, Iterator
from typing import Any

from django.db import transaction
from guardian.models import GroupObjectPermissionBase

from audit.catalogue import people as events
from foundation.errors import Conflict, Invalid
from foundation.ids import new_id
from workspaces import revisions, selectors
from workspaces.actors import Actor, record
from workspaces.models import Permission, Role, User, Workspace, WorkspaceGroup
from workspaces.permissions import authorize, permission_tables, require
from workspaces.services.delegation import record_permission


def _holdings(group: WorkspaceGroup) -> Iterator[Any]:
    for table, _ in permission_tables(GroupObjectPermissionBase):
        yield from table.objects.filter(group=group.pk).select_related("permission", "content_object")


def _authorize(group: WorkspaceGroup, actor: Actor) -> None:
    authorize(actor, Permission.MANAGE_MEMBERS, group.workspace)
    if group.label in Role.values or not WorkspaceGroup.objects.filter(pk=group.pk).exists():
        raise Conflict("This is a role, or a group that was deleted.")
    for row in _holdings(group):
        require(actor, Permission(row.permission.codename), row.content_object)


@transaction.atomic
def create_group(workspace: Workspace, name: str, members: Collection[User] = (), *, actor: Actor) -> WorkspaceGroup:
    authorize(actor, Permission.MANAGE_MEMBERS, workspace)
    if WorkspaceGroup.objects.filter(workspace=workspace, label__iexact=name).exists():
        raise Conflict(f'"{name}" is the name of a role or of another group.')
    group = WorkspaceGroup.objects.create(name=str(new_id()), workspace=workspace, label=name)
    record(workspace, events.GROUP_CREATED, actor=actor, data={"group": group.ref}, details={"name": name})
    set_members(group, members, actor=actor)
    return group


@transaction.atomic
def set_members(group: WorkspaceGroup, members: Collection[User], *, actor: Actor) -> None:
    _authorize(group, actor)
    added = {person.pk for person in members} - set(group.user_set.values_list("pk", flat=True))
    current = selectors.members_of(group.workspace)
    if added - set(current.filter(person__is_active=True).values_list("person", flat=True)):
        raise Invalid("Only members of the workspace can be in its groups.")
    replace_members(group, members, actor=actor)


def replace_members(group: WorkspaceGroup, members: Collection[User], *, actor: Actor) -> None:
    """It checks no permission."""
    before, after = (sorted({person.ref for person in people}) for people in (group.user_set.all(), members))
    if before != after:
        group.user_set.set(members)
        revisions.advance(group.workspace_id)
        data = {"group": group.ref, "before": before, "after": after}
        record(group.workspace, events.GROUP_CHANGED, actor=actor, data=data)


@transaction.atomic
def delete_group(group: WorkspaceGroup, *, actor: Actor) -> None:
    _authorize(group, actor)
    replace_members(group, [], actor=actor)
    for row in _holdings(group):
        record_permission(events.PERMISSION_REVOKED, group, row.permission.codename, row.content_object, actor)
    record(group.workspace, events.GROUP_DELETED, actor=actor, data={"group": group.ref}, details={"name": group.label})
    group.delete()
