"""Waking a worker. A message is only a hint: the sweeper sends again what was lost."""

import logging
from collections.abc import Iterable
from datetime import timedelta

from celery import current_app
from kombu.exceptions import OperationalError
from redis import RedisError

TASK = "calls.run"
RESEND_AFTER = timedelta(seconds=5)

logger = logging.getLogger(__name__)


def wake_workers(call_ids: Iterable[object]) -> None:
    send(TASK, call_ids)


def send(task: str, call_ids: Iterable[object]) -> None:
    try:
        for call_id in call_ids:
            current_app.send_task(task, (str(call_id),), retry=False, ignore_result=True)
    except (OperationalError, RedisError, OSError) as error:
        logger.warning("The broker can't be reached, so calls wait for the sweeper: %s", error)
