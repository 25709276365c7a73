"""Ending a subject for good, with everything that depends on it. Callers have checked permission."""

from django.dispatch import Signal
from django.utils import timezone

from audit.catalogue import people as events
from workspaces.actors import Actor, record
from workspaces.models import Subject, SubjectKind
from workspaces.services.tokens import withdraw

retired = Signal()
"""Sent with `subject` and `actor`, inside the transaction that ends the subject."""

_EVENTS = {
    SubjectKind.USER: events.MEMBER_REMOVED,
    SubjectKind.AGENT: events.AGENT_SUSPENDED,
    SubjectKind.WORKFLOW: events.AGENT_SUSPENDED,
    SubjectKind.SESSION: events.SESSION_ENDED,
}


def finish_turn(session: Subject, *, actor: Actor) -> None:
    turn = session.turn
    if turn is None:
        return
    turn.closed_at, session.turn = timezone.now(), None
    turn.save(update_fields=["closed_at"])
    session.save(update_fields=["turn"])
    record(session.workspace, events.TURN_CLOSED, actor=actor, data={"session": session.ref, "turn": turn.id})


def retire(subject: Subject, *, actor: Actor, **data: object) -> None:
    now = timezone.now()
    for session in subject.sessions.filter(suspended_at=None, expires_at__gt=now):
        retire(session, actor=actor)
    finish_turn(subject, actor=actor)
    retired.send(Subject, subject=subject, actor=actor)
    subject.suspended_at = now
    subject.save(update_fields=["suspended_at"])
    # Only now: revoking the tokens of a session that has ended leaves the workspace's revision as it is.
    for token in subject.tokens.filter(revoked_at=None, expires_at__gt=now):
        withdraw(token, actor=actor)
    record(subject.workspace, _EVENTS[SubjectKind(subject.kind)], actor=actor, data={"subject": subject.ref, **data})
