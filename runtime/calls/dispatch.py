"""Waking a worker. A message is only a hint: the sweeper sends again what was lost."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from operator import itemgetter
from typing import NamedTuple
from uuid import UUID

from django.db import transaction

from foundation import messages
from runtime.calls.models import Call

TASK = "calls.run"
RESEND_AFTER = timedelta(seconds=5)
_HINTS_PER_MESSAGE = 16


class Hint(NamedTuple):
    """Ids only. A worker uses the last two to choose a lane, and trusts none of them."""

    call: str
    workspace: str
    tool: str


hint_in = itemgetter("id", "workspace", "tool")
"""From a row of `storing.STORE`."""


def wake_workers(calls: Iterable[Iterable[object]]) -> None:
    """Each of `calls` has the fields of a `Hint`."""
    hints = [[str(part) for part in call] for call in calls]
    messages.send(
        TASK, (hints[start : start + _HINTS_PER_MESSAGE] for start in range(0, len(hints), _HINTS_PER_MESSAGE))
    )


def wake_on_commit(call_ids: Collection[UUID | str]) -> None:
    hints = list(Call.objects.filter(pk__in=call_ids).order_by("pk").values_list("pk", "workspace", "tool"))
    transaction.on_commit(lambda: wake_workers(hints))
