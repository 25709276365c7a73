"""A subject about to call a tool, as a value that holds for one revision of its workspace."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from foundation.errors import Unauthenticated
from workspaces import credentials, revisions, selectors
from workspaces.actors import Actor
from workspaces.models import Role, Subject, Token, User
from workspaces.permissions import memberships


@dataclass(frozen=True)
class Caller:
    workspace_id: UUID
    workspace_slug: str
    log_id: UUID
    revision: int
    independent_approval: bool
    subject_id: UUID
    ref: str
    agent_id: UUID | None
    turn_id: UUID | None
    person_id: UUID
    """The responsible person."""
    person_is_owner: bool
    token_id: UUID | None
    expires_at: datetime | None
    """When the token expires."""
    person_only_reviews: bool = False

    @property
    def holders(self) -> set[UUID]:
        """The subjects whose grants count: a session has its agent's as well as its own."""
        return {self.subject_id, self.agent_id or self.subject_id}


def identify(secret: str, slug: str | None = None) -> Caller:
    """The holder of a token, in the named workspace or else the token's own."""
    token = credentials.valid_token(secret)
    workspace = selectors.workspace(Actor.holding(token), slug or token.workspace.slug)
    revision = revisions.current(workspace.id)
    token = credentials.valid_token(secret)  # Again: only what is read after the revision may be cached under it.
    subject = selectors.own_subject(Actor.holding(token), workspace)
    return standing_for(subject, revision, token)


def standing_for(subject: Subject, revision: int, token: Token | None = None) -> Caller:
    """The subject as the caller of a new call. A session points to its turn only while that is open."""
    turn = subject.turn
    return _caller(subject, revision, turn.sender if turn else subject.person, subject.turn_id, token)


def resume(
    workspace_id: UUID, subject_id: UUID, person_id: UUID, turn_id: UUID | None, token_id: UUID | None
) -> Caller:
    """The caller of an earlier call, as they stand now. Their token may have expired, but not been revoked."""
    revision = revisions.current(workspace_id)
    subject = Subject.objects.select_related("workspace", "person", "agent").get(pk=subject_id)
    credentials.check_subject(subject)
    token = Token.objects.get(pk=token_id) if token_id else None
    if token and token.revoked_at:
        raise Unauthenticated("The caller's token was revoked.")
    return _caller(subject, revision, User.objects.get(pk=person_id), turn_id, token)


def _caller(subject: Subject, revision: int, person: User, turn_id: UUID | None, token: Token | None) -> Caller:
    workspace = subject.workspace
    if not memberships(person).filter(workspace=workspace).exists():
        raise Unauthenticated("The responsible person is no longer a member of this workspace.")
    if subject.agent_id:
        _check_session(subject, person)
    roles = selectors.roles(workspace, person)
    return Caller(
        workspace_id=workspace.id,
        workspace_slug=workspace.slug,
        log_id=workspace.log_id,
        revision=revision,
        independent_approval=workspace.independent_approval,
        subject_id=subject.id,
        ref=subject.ref,
        agent_id=subject.id if subject.kind == "agent" else subject.agent_id,
        turn_id=turn_id,
        person_id=person.id,
        person_is_owner=Role.OWNER in roles,
        token_id=token.id if token else None,
        expires_at=token.expires_at if token else None,
        person_only_reviews=roles == [Role.REVIEWER],
    )


def _check_session(session: Subject, person: User) -> None:
    """A session lasts only as long as the permissions that it was started under."""
    starter, agent = session.started_by, session.agent
    assert starter and agent
    if not selectors.may_host(starter, agent) and (session.turn_id is None or not selectors.may_use(starter, agent)):
        raise Unauthenticated("The person who started this session may no longer run it.")
    if person != agent.person and not selectors.may_use(person, agent):
        raise Unauthenticated("The turn's sender may no longer use this agent.")
