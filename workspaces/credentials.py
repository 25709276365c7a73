"""Bearer secrets: how they are made, and whether a token is good."""

import hashlib
import secrets

from django.utils import timezone

from foundation.errors import Unauthenticated
from workspaces.models import Subject, Token


def generate(prefix: str) -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def digest_of(secret: str) -> str:
    """A fast hash is enough for 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


def from_header(authorization: str) -> str:
    scheme, _, secret = authorization.strip().partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("Send a token in the header `Authorization: Bearer TOKEN`.")
    return secret.strip()


def check_subject(subject: Subject) -> None:
    if subject.suspended_at and subject.agent_id:
        raise Unauthenticated("This session has ended.")
    if subject.suspended_at or not subject.person.is_active or (subject.agent and subject.agent.suspended_at):
        raise Unauthenticated(f"This {subject.kind} is suspended.")


def valid_token(secret: str, *related: str) -> Token:
    tokens = Token.objects.select_related("workspace", "subject__person", "subject__agent", *related)
    token = tokens.filter(digest=digest_of(secret)).first()
    if token is None:
        raise Unauthenticated("This token is not valid.")
    if token.revoked_at:
        raise Unauthenticated("This token was revoked.")
    if token.expires_at <= timezone.now():
        raise Unauthenticated("This token has expired.")
    check_subject(token.subject)
    return token
