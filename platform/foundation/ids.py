"""Identifiers."""

from uuid import UUID

from uuid_utils.compat import uuid7

from foundation.errors import NotFound


def new_id() -> UUID:
    """An id that sorts by time, so that indexes grow at one end."""
    return uuid7()


def parse_id(text: str, what: str) -> UUID:
    """A malformed id is refused in the same words as a missing one."""
    try:
        return UUID(text)
    except ValueError:
        raise NotFound(f"There is no such {what}.") from None
