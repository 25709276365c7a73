"""Whether a call could run now."""

from contextlib import suppress

from django.db import connection
from redis import RedisError

from foundation import broker
from foundation.database import borrowed
from foundation.errors import DatabaseDown

REPORT_EVERY = 1
_KEY = "toolcrib.worker-alive"


def report_worker() -> None:
    with suppress(RedisError):
        broker.client().set(_KEY, "1", ex=5 * REPORT_EVERY)


def worker_reported() -> bool:
    return bool(broker.client().exists(_KEY))


def obstacle() -> str | None:
    try:
        with borrowed(), connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        return None if worker_reported() else "No worker is running."
    except DatabaseDown:
        return "The database can't be reached."
    except RedisError:
        return "The broker can't be reached."
