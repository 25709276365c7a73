"""Enrolling and removing members, and changing their roles."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from guardian.models import UserObjectPermissionBase

from audit.catalogue import people as events
from foundation.errors import Conflict, NotFound, NotPermitted
from workspaces import revisions, selectors
from workspaces.actors import Actor, record
from workspaces.models import Invitation, Permission, Role, Subject, SubjectKind, User, Workspace, WorkspaceGroup
from workspaces.permissions import ROLE_PERMISSIONS, authorize, permission_tables, require
from workspaces.services.delegation import record_permission
from workspaces.services.groups import replace_members
from workspaces.services.retiring import retire
from workspaces.services.sessions import release


def _assign_roles(workspace: Workspace, person: User, roles: Collection[str]) -> None:
    for group in WorkspaceGroup.objects.filter(workspace=workspace, label__in=Role.values):
        (person.groups.add if group.label in roles else person.groups.remove)(group.pk)
    revisions.advance(workspace.id)


def require_roles_permissions(actor: Actor, workspace: Workspace, roles: Collection[str]) -> None:
    """Nobody hands out, or takes away, a permission that they lack."""
    for permission in sorted({permission for role in roles for permission in ROLE_PERMISSIONS[Role(role)]}):
        require(actor, permission, workspace)
    if Role.OWNER in roles and not (actor.person and Role.OWNER in selectors.roles(workspace, actor.person)):
        raise NotPermitted("Only an owner can make or unmake an owner.")


def _require_an_owner(workspace: Workspace) -> None:
    owners = WorkspaceGroup.objects.get(workspace=workspace, label=Role.OWNER).user_set
    if not owners.filter(is_active=True).exists():
        raise Conflict("A workspace needs an owner. Make someone else an owner first.")


def _current_roles(member: Subject) -> list[str]:
    member.refresh_from_db()
    if member.suspended_at:
        raise NotFound("There is no such member.")
    return selectors.roles(member.workspace, member.person)


def enrol(
    workspace: Workspace, person: User, roles: Collection[str], *, actor: Actor, invitation: Invitation | None = None
) -> Subject:
    """The step that creating a workspace and accepting an invitation share. It checks no permission."""
    member, _ = Subject.objects.update_or_create(
        workspace=workspace, kind=SubjectKind.USER, person=person, defaults={"name": person.email, "suspended_at": None}
    )
    _assign_roles(workspace, person, roles)
    data = {"subject": member.ref, "roles": sorted(roles), "invitation": invitation and invitation.id}
    record(workspace, events.MEMBER_ADDED, actor=actor, data=data, details={"email": person.email}, person=person.id)
    return member


@transaction.atomic
def set_roles(member: Subject, roles: Collection[str], *, actor: Actor) -> None:
    workspace = member.workspace
    authorize(actor, Permission.MANAGE_MEMBERS, member)
    before = _current_roles(member)
    if {*before} == {*roles}:
        return
    require_roles_permissions(actor, workspace, {*before} ^ {*roles})
    _assign_roles(workspace, member.person, roles)
    _require_an_owner(workspace)
    data = {"subject": member.ref, "before": before, "after": sorted(roles)}
    record(workspace, events.MEMBER_CHANGED, actor=actor, data=data)


@transaction.atomic
def remove_member(member: Subject, *, actor: Actor) -> None:
    """Anyone may leave. Nothing that the person held comes back if they join again."""
    workspace, person = member.workspace, member.person
    revisions.lock(workspace.id)
    before = _current_roles(member)
    if actor.person != person or not actor.in_person:
        require(actor, Permission.MANAGE_MEMBERS, member)
        require_roles_permissions(actor, workspace, before)
    _assign_roles(workspace, person, [])
    _require_an_owner(workspace)
    for group in WorkspaceGroup.objects.filter(workspace=workspace, user=person):
        replace_members(group, set(group.user_set.all()) - {person}, actor=actor)
    for table, to_workspace in permission_tables(UserObjectPermissionBase):
        for row in table.objects.filter(user=person, **{to_workspace: workspace}):
            record_permission(events.PERMISSION_REVOKED, person, row.permission.codename, row.content_object, actor)
            row.delete()
    live = Subject.objects.filter(workspace=workspace, suspended_at=None)
    for owned in live.filter(person=person, kind__in=[SubjectKind.AGENT, SubjectKind.WORKFLOW]):
        retire(owned, actor=actor)
    for session in live.filter(started_by=person):
        retire(session, actor=actor)
    for session in live.filter(turn__sender=person):
        release(session, actor=actor)
    involving = Q(invited_by=person) | Q(email=person.email)
    for invitation in Invitation.objects.filter(involving, workspace=workspace, closed_at=None):
        close_invitation(invitation, actor=actor)
    retire(member, actor=actor, before=before)


def close_invitation(invitation: Invitation, *, actor: Actor) -> None:
    """It checks no permission."""
    invitation.closed_at = timezone.now()
    invitation.save(update_fields=["closed_at"])
    data = {"invitation": invitation.id, "roles": invitation.roles}
    record(invitation.workspace, events.INVITATION_WITHDRAWN, actor=actor, data=data)
