"""Who makes a change, and how the change is recorded in their name."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from audit import recording
from audit.catalogue import EventType
from foundation.errors import NotPermitted
from workspaces.models import Subject, SubjectKind, Token, User, Workspace


@dataclass(frozen=True)
class Actor:
    ref: str
    """The name in the log."""
    person: User | None = None
    """Whose permissions apply. An agent has none, except in a built-in tool: there, its responsible person's."""
    token: Token | None = None
    call_id: UUID | None = None
    """The call of a built-in tool that makes the change."""

    @classmethod
    def of(cls, person: User) -> "Actor":
        return cls(person.ref, person)

    @classmethod
    def holding(cls, token: Token) -> "Actor":
        subject: Subject = token.subject
        return cls(subject.ref, subject.person if subject.kind == SubjectKind.USER else None, token)

    @property
    def in_person(self) -> bool:
        return self.person is not None and self.ref == self.person.ref and self.call_id is None

    def only_a_person(self, doing: str) -> User:
        """Refuses an agent, and a built-in tool that acts on a person's behalf."""
        if self.person is None or not self.in_person:
            raise NotPermitted(f"Only a person can {doing}.")
        return self.person

    @property
    def is_authenticated(self) -> bool:
        """DRF asks this of `request.user`."""
        return True


SYSTEM = Actor(recording.SYSTEM)


def record(workspace: Workspace, kind: EventType, *, actor: Actor, **fields: Any) -> UUID:
    """Write an event, with the `fields` of `audit.recording.draft`, to the workspace's log."""
    [event_id] = record_all(workspace, kind, [fields], actor=actor)
    return event_id


def record_all(workspace: Workspace, kind: EventType, each: Iterable[dict[str, Any]], *, actor: Actor) -> list[UUID]:
    common: dict[str, Any] = {"actor": actor.ref, "call": actor.call_id}
    if actor.person:
        common["person"] = actor.person.id
        if actor.ref != actor.person.ref:
            common["on_behalf_of"] = actor.person.ref
    return recording.record_all(workspace.log_id, kind, (common | fields for fields in each))
