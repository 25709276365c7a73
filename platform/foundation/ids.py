"""Identifiers."""

from datetime import datetime, timedelta
from uuid import UUID

from uuid_utils.compat import uuid7

from foundation.errors import NotFound

_SLACK = timedelta(minutes=10)  # An id is made a little before its row.


def new_id() -> UUID:
    """An id that sorts by time, so that indexes grow at one end."""
    return uuid7()


def parse_id(text: str, what: str) -> UUID:
    """A malformed id is refused in the same words as a missing one."""
    try:
        return UUID(text)
    except ValueError:
        raise NotFound(f"There is no such {what}.") from None


def first_id_at(time: datetime, shift: timedelta = timedelta()) -> UUID:
    """Ids start with their time in milliseconds, so an index by id serves for time too."""
    return UUID(int=max(0, int((time.timestamp() + shift.total_seconds()) * 1000)) << 80)


def ids_from(time: datetime) -> UUID:
    """No row that was created at `time` or later has an id below this."""
    return first_id_at(time, -_SLACK)
