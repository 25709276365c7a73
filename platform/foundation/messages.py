"""Sending Celery its messages. They are only hints, so one that can't be sent is dropped."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

from celery import current_app
from kombu import Producer
from kombu.exceptions import OperationalError
from kombu.transport import redis
from redis import RedisError

logger = logging.getLogger(__name__)
_sending = threading.Lock()


class _Channel(redis.Channel):
    """kombu's own builds a client for each message, which takes longer than sending it."""

    @cached_property
    def _kept(self) -> Any:
        return self.Client(connection_pool=self.pool)

    @contextmanager
    def conn_or_acquire(self, client: Any = None) -> Iterator[Any]:
        yield client or self._kept


@cache
def _producer() -> Producer:
    connection: Any = current_app.connection_for_write()
    connection.transport.Channel = _Channel
    return Producer(connection, auto_declare=False, serializer="json")


def send(task: str, arguments: Iterable[Any]) -> None:
    """One message for each argument, in Celery's protocol 2. `send_task` spends most of its time on options we lack."""
    try:
        for argument in arguments:
            headers = {"lang": "py", "task": task, "id": os.urandom(16).hex(), "argsrepr": "", "kwargsrepr": ""}
            with _sending:
                _producer().publish([[argument], {}, {}], current_app.conf.task_default_queue, headers=headers)
    except (OperationalError, RedisError, OSError) as error:
        logger.warning("The broker can't be reached, so work waits for the sweeper: %s", error)
