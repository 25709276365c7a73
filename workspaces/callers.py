"""A subject about to call a tool, as a value that holds for one revision of its workspace."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from uuid import UUID

from foundation.errors import Unauthenticated
from workspaces import credentials, revisions, selectors
from workspaces.actors import Actor
from workspaces.models import Role, Subject, Token, User, Workspace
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
    def holder(self) -> UUID:
        """A session's agent, or else the subject itself."""
        return self.agent_id or self.subject_id

    @property
    def holders(self) -> set[UUID]:
        """The subjects whose grants count: a session has its agent's as well as its own."""
        return {self.subject_id, self.holder}

    @property
    def is_session(self) -> bool:
        return self.subject_id != self.holder


@dataclass(frozen=True)
class _Parties:
    """The people and the agent behind a call. Sessions that have them in common are checked alike."""

    workspace: Workspace
    revision: int
    person: User
    agent: Subject | None
    starter: User | None
    in_turn: bool


def identify(secret: str, slug: str | None = None) -> Caller:
    """The holder of a token, in the named workspace or else the token's own.

    It caches, so its transaction must not have changed the revision.
    """
    token = credentials.valid_token(secret, "workspace__revision", "subject__turn__sender", "subject__started_by")
    if slug in (None, token.workspace.slug):
        subject, revision = token.subject, token.workspace.revision.value
        subject.workspace = token.workspace
    else:
        workspace = selectors.workspace(Actor.holding(token), slug or "")
        revision = revisions.current(workspace.id)
        token = credentials.valid_token(secret)  # Again: only what is read after the revision may be cached under it.
        subject = selectors.own_subject(Actor.holding(token), workspace)
    return _caller(subject, revision, _responsible(subject), subject.turn_id, token, _remembered_roles)


def standing_for(subject: Subject, revision: int) -> Caller:
    """The subject as the caller of a new call."""
    return _caller(subject, revision, _responsible(subject), subject.turn_id, None, _roles)


def _responsible(subject: Subject) -> User:
    """A session points to its turn only while that is open."""
    return subject.turn.sender if subject.turn else subject.person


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
    return _caller(subject, revision, User.objects.get(pk=person_id), turn_id, token, _roles)


def _caller(
    subject: Subject,
    revision: int,
    person: User,
    turn_id: UUID | None,
    token: Token | None,
    roles_of: Callable[[_Parties], list[str]],
) -> Caller:
    workspace = subject.workspace
    roles = roles_of(_Parties(workspace, revision, person, subject.agent, subject.started_by, bool(subject.turn_id)))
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


def _roles(parties: _Parties) -> list[str]:
    """The responsible person's. A session lasts only as long as the permissions that it was started under."""
    person, starter, agent = parties.person, parties.starter, parties.agent
    if not memberships(person).filter(workspace=parties.workspace).exists():
        raise Unauthenticated("The responsible person is no longer a member of this workspace.")
    if agent:
        assert starter
        if not selectors.may_host(starter, agent) and not (parties.in_turn and selectors.may_use(starter, agent)):
            raise Unauthenticated("The person who started this session may no longer run it.")
        if person.id != agent.person_id and not selectors.may_use(person, agent):
            raise Unauthenticated("The turn's sender may no longer use this agent.")
    return selectors.roles(parties.workspace, person)


_remembered_roles = lru_cache(maxsize=2_000)(_roles)
