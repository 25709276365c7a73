"""Hand-written SQL over the log, for work that touches too many rows for the ORM."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection


def rows(query: str, parameters: Any = None) -> list[Any]:
    """Planned afresh each time: a plan that was made for one log, or while a table was small, may not suit."""
    connection.ensure_connection()
    with connection.wrap_database_errors:
        cursor = connection.connection.execute(query, parameters, prepare=False, binary=True)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def exclusively(name: str, *, wait: bool = False) -> Iterator[bool]:
    """Whether this process got the named work. It holds no transaction open, and a crash lets go of it."""
    [(answer,)] = rows(f"SELECT pg_{'' if wait else 'try_'}advisory_lock(hashtextextended(%s, 0))", [name])
    taken = wait or answer
    try:
        yield taken
    finally:
        if taken:
            rows("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [name])
