"""Issuing and revoking tokens."""

from datetime import datetime, timedelta

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from audit.catalogue import people as events
from foundation.errors import Conflict, Invalid, NotPermitted
from workspaces import credentials, revisions
from workspaces.actors import Actor, record
from workspaces.models import Permission, Subject, SubjectKind, Token
from workspaces.permissions import can, require
from workspaces.selectors import has_second_factor

DEFAULT_LIFETIME = timedelta(days=90)
MAX_LIFETIME = timedelta(days=366)

revoked = Signal()
"""Sent with `token` and `actor`, inside the transaction in which a person revokes it."""


@transaction.atomic
def issue_token(
    subject: Subject,
    *,
    actor: Actor,
    name: str = "",
    expires_at: datetime | None = None,
    every_workspace: bool = False,
) -> tuple[Token, str]:
    """Returns the token and its secret, which is not stored. Nobody gets a token that acts as another person."""
    revisions.lock(subject.workspace_id)
    subject.refresh_from_db()
    if subject.person != actor.person or not actor.in_person:
        raise NotPermitted("You can issue tokens only for yourself and for what you own.")
    if subject.kind == SubjectKind.SESSION:
        raise Invalid("A session gets its tokens when it is started or renewed.")
    if every_workspace and (subject.kind != SubjectKind.USER or (actor.token and not actor.token.every_workspace)):
        raise NotPermitted("Only a person's token that works in every workspace can issue another like it.")
    if subject.suspended_at:
        raise Conflict(f"This {subject.kind} is suspended.")
    if subject.workspace.require_mfa and not has_second_factor(subject.person):
        raise NotPermitted("This workspace requires a second factor. Sign in with a browser and set one up.")
    now = timezone.now()
    expires_at = expires_at or now + DEFAULT_LIFETIME
    if not now < expires_at <= now + MAX_LIFETIME:
        raise Invalid(f"expires_at: A token must expire within the next {MAX_LIFETIME.days} days.")
    return mint(subject, expires_at, actor=actor, name=name, every_workspace=every_workspace)


def mint(
    subject: Subject, expires_at: datetime, *, actor: Actor, name: str = "", every_workspace: bool = False
) -> tuple[Token, str]:
    """The step that issuing a token and starting a session share. It checks no permission."""
    secret = credentials.generate("tc")
    token = Token.objects.create(
        workspace=subject.workspace,
        subject=subject,
        name=name,
        digest=credentials.digest_of(secret),
        every_workspace=every_workspace,
        expires_at=expires_at,
    )
    data = {"token": token.id, "subject": subject.ref, "expires_at": expires_at, "every_workspace": every_workspace}
    record(subject.workspace, events.TOKEN_CREATED, actor=actor, data=data, details={"name": name})
    return token, secret


@transaction.atomic
def revoke_token(token: Token, *, actor: Actor) -> None:
    revisions.lock(token.workspace_id)
    token.refresh_from_db()
    subject = token.subject
    manages_it = subject.kind != SubjectKind.USER and can(actor.person, Permission.MANAGE_AGENT, subject)
    if subject.person != actor.person and not manages_it:
        require(actor, Permission.MANAGE_MEMBERS, token)
    if not token.revoked_at:
        withdraw(token, actor=actor)
        revoked.send(Token, token=token, actor=actor)


def withdraw(token: Token, *, actor: Actor) -> None:
    """The step that revoking a token and retiring its subject share. It checks no permission."""
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    record(token.workspace, events.TOKEN_REVOKED, actor=actor, data={"token": token.id, "subject": token.subject.ref})
