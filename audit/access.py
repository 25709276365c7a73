"""Who may read which log. The app that knows people answers, through the setting AUDIT_ACCESS."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Protocol
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from audit import recording
from audit.catalogue import EventType
from audit.models import Log


@dataclass(frozen=True)
class Reader:
    log: Log
    actor: str

    def record(self, kind: EventType, **fields: Any) -> UUID:
        """Write an event in the reader's name, with the `fields` of `recording.draft`."""
        kind_of_actor, _, actor_id = self.actor.partition(":")
        person = UUID(actor_id) if kind_of_actor == "user" else None
        return recording.record(self.log.id, kind, actor=self.actor, person=person, **fields)


class Access(Protocol):
    def reader(self, request: Any, slug: str, *, manage: bool = False) -> Reader:
        """The reader of a workspace's log, or a refusal. With `manage`, they must also run the workspace."""

    def logs(self, person: Any, *, manage: bool = False) -> QuerySet[Log]:
        """The logs that a signed-in person may review or, with `manage`, configure."""

    def slugs(self, logs: Iterable[UUID]) -> dict[UUID, str]:
        """The slug of each log's workspace."""

    def names(self, log_id: UUID, ids: Collection[UUID] | None = None) -> dict[str, str]:
        """What to call these people and agents, by their names in the log. With no `ids`, all but sessions."""


def access() -> Access:
    provider: Access = import_string(settings.AUDIT_ACCESS)()
    return provider
