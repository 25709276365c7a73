"""Inviting members, and changing their roles."""

from collections.abc import Collection
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from audit.catalogue import people as events
from foundation.errors import Conflict, Invalid, NotFound, NotPermitted
from workspaces import credentials, revisions, selectors
from workspaces.actors import Actor, record
from workspaces.models import Invitation, Permission, Role, Subject, SubjectKind, User, Workspace, WorkspaceGroup
from workspaces.permissions import ROLE_PERMISSIONS, authorize, memberships, require

INVITATION_LIFETIME = timedelta(days=7)


def _assign_roles(workspace: Workspace, person: User, roles: Collection[str]) -> None:
    for group in WorkspaceGroup.objects.filter(workspace=workspace, label__in=Role.values):
        (person.groups.add if group.label in roles else person.groups.remove)(group.pk)


def _require_roles_permissions(actor: Actor, workspace: Workspace, roles: Collection[str]) -> None:
    """Nobody hands out, or takes away, a permission that they lack."""
    for permission in {permission for role in roles for permission in ROLE_PERMISSIONS[Role(role)]}:
        require(actor, permission, workspace)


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
def invite(workspace: Workspace, email: str, roles: Collection[str], *, actor: Actor) -> tuple[Invitation, str]:
    """Returns the invitation and its code, which is not stored."""
    person = authorize(actor, Permission.MANAGE_MEMBERS, workspace)
    _require_roles_permissions(actor, workspace, roles)
    email = email.lower()
    if selectors.members(person).filter(workspace=workspace, person__email=email).exists():
        raise Conflict(f"{email} is already a member.")
    code = credentials.generate("tci")
    invitation = Invitation.objects.create(
        workspace=workspace,
        email=email,
        roles=sorted(roles),
        digest=credentials.digest_of(code),
        invited_by=person,
        expires_at=timezone.now() + INVITATION_LIFETIME,
    )
    data = {"invitation": invitation.id, "roles": invitation.roles}
    record(workspace, events.INVITATION_CREATED, actor=actor, data=data, details={"email": email})
    return invitation, code


@transaction.atomic
def accept_invitation(code: str, *, password: str, actor: Actor | None) -> Subject:
    """A newcomer chooses a password. Someone who has an account must be signed in to it."""
    invitation = Invitation.objects.filter(digest=credentials.digest_of(code)).first()
    if invitation:
        revisions.lock(invitation.workspace_id)
        invitation.refresh_from_db()
    if invitation is None or invitation.closed_at or invitation.expires_at <= timezone.now():
        raise NotFound("This invitation is not valid, or was used, or has expired.")
    workspace = invitation.workspace
    person = User.objects.filter(email=invitation.email).first()
    if person is None:
        person = _create_account(invitation.email, password)
    elif actor is None or not actor.in_person or actor.person != person:
        raise NotPermitted("This address already has an account. Accept the invitation with one of its tokens.")
    if memberships(person).filter(workspace=workspace).exists():
        raise Conflict(f"{person.email} is already a member.")
    invitation.closed_at = timezone.now()
    invitation.save(update_fields=["closed_at"])
    return enrol(workspace, person, invitation.roles, actor=Actor.of(person), invitation=invitation)


def _create_account(email: str, password: str) -> User:
    person = User(email=email)
    try:
        validate_password(password, person)
    except ValidationError as error:
        raise Invalid("password: " + " ".join(error.messages)) from None
    person.set_password(password)
    person.save()
    return person


@transaction.atomic
def set_roles(member: Subject, roles: Collection[str], *, actor: Actor) -> None:
    workspace = member.workspace
    authorize(actor, Permission.MANAGE_MEMBERS, member)
    before = selectors.roles(workspace, member.person)
    _require_roles_permissions(actor, workspace, {*before} ^ {*roles})
    _assign_roles(workspace, member.person, roles)
    if not WorkspaceGroup.objects.get(workspace=workspace, label=Role.OWNER).user_set.exists():
        raise Conflict("A workspace needs an owner. Make someone else an owner first.")
    member.save(update_fields=["name"])  # Groups are not tracked, so this changes the revision.
    data = {"subject": member.ref, "before": before, "after": sorted(roles)}
    record(workspace, events.MEMBER_CHANGED, actor=actor, data=data)
