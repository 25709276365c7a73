"""Inviting people, which is the only way to join a workspace or to get an account."""

from collections.abc import Collection
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from audit.catalogue import people as events
from foundation.errors import Conflict, Invalid, NotFound, NotPermitted
from workspaces import credentials, revisions, selectors
from workspaces.actors import Actor, record
from workspaces.models import Invitation, Permission, Subject, User, Workspace
from workspaces.permissions import authorize, memberships, require
from workspaces.services.members import close_invitation, enrol, require_roles_permissions

LIFETIME = timedelta(days=7)
_NOT_VALID = "This invitation is not valid, or was used, or has expired."
_HAS_ACCOUNT = "This address already has an account. Sign in to it, or send one of its tokens, to accept."


def link_for(code: str) -> str:
    return f"{settings.PUBLIC_URL}/accounts/join/{code}/"


@transaction.atomic
def invite(workspace: Workspace, email: str, roles: Collection[str], *, actor: Actor) -> tuple[Invitation, str]:
    """Returns the invitation and its code, which is not stored."""
    person = authorize(actor, Permission.MANAGE_MEMBERS, workspace)
    require_roles_permissions(actor, workspace, roles)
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
        expires_at=timezone.now() + LIFETIME,
    )
    data = {"invitation": invitation.id, "roles": invitation.roles}
    record(workspace, events.INVITATION_CREATED, actor=actor, data=data, details={"email": email})
    return invitation, code


@transaction.atomic
def withdraw_invitation(invitation: Invitation, *, actor: Actor) -> None:
    authorize(actor, Permission.MANAGE_MEMBERS, invitation)
    if invitation.closed_at:
        raise Conflict("This invitation was already accepted or withdrawn.")
    close_invitation(invitation, actor=actor)


def open_invitation(digest: str) -> Invitation:
    """An invitation is good only while whoever made it could still make it."""
    invitation = Invitation.objects.filter(digest=digest, closed_at=None, expires_at__gt=timezone.now()).first()
    if invitation is None:
        raise NotFound(_NOT_VALID)
    inviter = Actor.of(invitation.invited_by)
    try:
        require(inviter, Permission.MANAGE_MEMBERS, invitation)
        require_roles_permissions(inviter, invitation.workspace, invitation.roles)
    except NotPermitted:
        raise NotFound(_NOT_VALID) from None
    return invitation


@transaction.atomic
def accept_invitation(digest: str, *, password: str | None, actor: Actor | None) -> Subject:
    """A newcomer chooses a password, or has none with single sign-on. Anyone else must be signed in.

    The inviter knows the code too, so it never gives access to an account that exists.
    """
    revisions.lock(open_invitation(digest).workspace_id)
    invitation = open_invitation(digest)
    person = User.objects.filter(email=invitation.email).first()
    if person is None:
        person = _create_account(invitation.email, password)
    elif actor is None or not actor.in_person or actor.person != person:
        raise NotPermitted(_HAS_ACCOUNT)
    if memberships(person).filter(workspace=invitation.workspace).exists():
        raise Conflict(f"{person.email} is already a member.")
    invitation.closed_at = timezone.now()
    invitation.save(update_fields=["closed_at"])
    return enrol(invitation.workspace, person, invitation.roles, actor=Actor.of(person), invitation=invitation)


def _create_account(email: str, password: str | None) -> User:
    person = User(email=email)
    try:
        if password is not None:
            validate_password(password, person)
    except ValidationError as error:
        raise Invalid("password: " + " ".join(error.messages)) from None
    person.set_password(password)
    try:
        person.save()
    except IntegrityError:
        raise NotPermitted(_HAS_ACCOUNT) from None
    return person
