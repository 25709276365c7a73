"""Who may read which log. The app that knows people answers, through the setting AUDIT_ACCESS."""

from dataclasses import dataclass
from typing import Any, Protocol

from django.conf import settings
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from audit.models import Log


@dataclass(frozen=True)
class Reader:
    log: Log
    actor: str


class Access(Protocol):
    def reader(self, request: Any, slug: str, *, manage: bool = False) -> Reader:
        """The reader of a workspace's log, or a refusal. With `manage`, they must also run the workspace."""

    def logs(self, person: Any, *, manage: bool = False) -> QuerySet[Log]:
        """The logs that a signed-in person may review or, with `manage`, configure."""


def access() -> Access:
    provider: Access = import_string(settings.AUDIT_ACCESS)()
    return provider
