"""Sessions and their turns. Only people start and open them, so an agent never chooses its own sender."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from audit.catalogue import people as events
from foundation.errors import Conflict, Invalid, NotPermitted
from workspaces import revisions, selectors
from workspaces.actors import Actor, record
from workspaces.models import Permission, Subject, SubjectKind, Turn, User
from workspaces.permissions import authorize_for_agent, require
from workspaces.services.retiring import finish_turn, retire
from workspaces.services.tokens import mint

DEFAULT_SECONDS = 3600
MAX_SECONDS = 12 * 3600


def _person_before(subject: Subject, actor: Actor) -> User:
    revisions.lock(subject.workspace_id)
    subject.refresh_from_db()
    person = actor.only_a_person("do this")
    if subject.suspended_at or (subject.agent and subject.agent.suspended_at):
        raise Conflict("This session has ended." if subject.agent else "This agent is suspended.")
    return person


def _agent_of(session: Subject) -> Subject:
    assert session.agent is not None
    return session.agent


def _expiry(seconds: int) -> datetime:
    if not 0 < seconds <= MAX_SECONDS:
        raise Invalid(f"seconds: A session's token lasts from 1 to {MAX_SECONDS} seconds.")
    return timezone.now() + timedelta(seconds=seconds)


@transaction.atomic
def start_session(
    agent: Subject, *, actor: Actor, name: str = "", seconds: int = DEFAULT_SECONDS, shared: bool = False
) -> tuple[Subject, str]:
    """Returns the session and its token's secret.

    Between turns a session calls on the responsibility of the agent's owner. Someone who may only use the agent must
    not get that, so their session starts in a turn of theirs and ends with it.
    """
    person = _person_before(agent, actor)
    if agent.kind != SubjectKind.AGENT:
        raise Invalid("Only an agent has sessions.")
    hosts = selectors.may_host(person, agent)
    if not hosts:
        require(actor, Permission.ACT_FOR_SENDERS if shared else Permission.USE_AGENT, agent)
    expires_at = _expiry(seconds)
    session = Subject.objects.create(
        workspace=agent.workspace,
        kind=SubjectKind.SESSION,
        name=name or f"Session of {agent.name}",
        person=agent.person,
        agent=agent,
        started_by=person,
        shared=shared,
        expires_at=expires_at,
    )
    data = {"subject": session.ref, "agent": agent.ref, "shared": shared}
    record(agent.workspace, events.SESSION_STARTED, actor=actor, data=data, details={"name": session.name})
    if not hosts:
        open_turn(session, actor=actor)
    return session, mint(session, expires_at, actor=actor)[1]


@transaction.atomic
def renew_session(session: Subject, *, actor: Actor, seconds: int = DEFAULT_SECONDS) -> str:
    """Another token. Earlier ones last until they expire, so calls that are under way go on."""
    person = _person_before(session, actor)
    if person != session.started_by:
        raise NotPermitted("Only the person who started a session can renew it.")
    if not selectors.may_host(person, _agent_of(session)):
        require(actor, Permission.USE_AGENT, _agent_of(session))
    expires_at = _expiry(seconds)
    session.expires_at = max(expires_at, session.expires_at or expires_at)
    session.save(update_fields=["expires_at"])
    return mint(session, expires_at, actor=actor)[1]


@transaction.atomic
def end_session(session: Subject, *, actor: Actor) -> None:
    revisions.lock(session.workspace_id)
    session.refresh_from_db()
    if actor.person != session.started_by:
        authorize_for_agent(actor, _agent_of(session))
    if not session.suspended_at:
        retire(session, actor=actor)


@transaction.atomic
def open_turn(session: Subject, *, actor: Actor, sender: User | None = None) -> Turn:
    """It closes the turn before it. The sender is the actor, unless a host names another."""
    person = _person_before(session, actor)
    agent, sender = _agent_of(session), sender or person
    if session.expires_at and session.expires_at <= timezone.now():
        raise Conflict("This session has expired. Renew it, or start another.")
    if person != session.started_by and not session.shared:
        raise NotPermitted("This session is not shared: only the person who started it opens turns in it.")
    if sender != person:
        require(actor, Permission.ACT_FOR_SENDERS, agent)
    if not selectors.may_use(sender, agent):
        raise NotPermitted(f"{sender} needs the permission {Permission.USE_AGENT.value} on {agent.name}.")
    finish_turn(session, actor=actor)
    turn = session.turn = Turn.objects.create(
        workspace=session.workspace, session=session, sender=sender, opened_by=person
    )
    session.save(update_fields=["turn"])
    data = {"session": session.ref, "turn": turn.id, "sender": sender.ref}
    record(session.workspace, events.TURN_OPENED, actor=actor, data=data)
    return turn


@transaction.atomic
def close_turn(turn: Turn, *, actor: Actor) -> None:
    revisions.lock(turn.workspace_id)
    session = Subject.objects.get(pk=turn.session_id)
    if actor.person not in (turn.sender, session.started_by):
        authorize_for_agent(actor, _agent_of(session))
    if session.turn_id == turn.id:
        release(session, actor=actor)


def release(session: Subject, *, actor: Actor) -> None:
    """Close the open turn, and end a session that may not go on without one. It checks no permission."""
    if session.started_by and selectors.may_host(session.started_by, _agent_of(session)):
        finish_turn(session, actor=actor)
    else:
        retire(session, actor=actor)
