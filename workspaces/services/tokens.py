"""Issuing and revoking tokens."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from audit.catalogue import people as events
from foundation.errors import Conflict, Invalid, NotPermitted
from workspaces import credentials, revisions
from workspaces.actors import Actor, record
from workspaces.models import Permission, Subject, SubjectKind, Token
from workspaces.permissions import require

DEFAULT_LIFETIME = timedelta(days=90)
MAX_LIFETIME = timedelta(days=366)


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
    if subject.person != actor.person:
        raise NotPermitted("You can issue tokens only for yourself and for what you own.")
    if every_workspace and (subject.kind != SubjectKind.USER or (actor.token and not actor.token.every_workspace)):
        raise NotPermitted("Only a person's token that works in every workspace can issue another like it.")
    if subject.suspended_at:
        raise Conflict(f"This {subject.kind} is suspended.")
    now = timezone.now()
    expires_at = expires_at or now + DEFAULT_LIFETIME
    if not now < expires_at <= now + MAX_LIFETIME:
        raise Invalid(f"expires_at: A token must expire within the next {MAX_LIFETIME.days} days.")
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
    if token.subject.person != actor.person:
        require(actor, Permission.MANAGE_MEMBERS, token)
    if token.revoked_at:
        return
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    record(token.workspace, events.TOKEN_REVOKED, actor=actor, data={"token": token.id, "subject": token.subject.ref})
