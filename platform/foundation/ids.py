"""Identifiers."""

from datetime import datetime
from uuid import UUID

from uuid_utils.compat import uuid7

from foundation.errors import NotFound

_SLACK_SECONDS = 600  # An id is made a little before its row.


def new_id() -> UUID:
    """An id that sorts by time, so that indexes grow at one end."""
    return uuid7()


def parse_id(text: str, what: str) -> UUID:
    """A malformed id is refused in the same words as a missing one."""
    try:
        return UUID(text)
    except ValueError:
        raise NotFound(f"There is no such {what}.") from None


def ids_from(time: datetime) -> UUID:
    """No id of something created at `time` or later is below this. It lets a search by time use an index of ids."""
    return UUID(int=max(0, int(time.timestamp() - _SLACK_SECONDS) * 1000) << 80)
