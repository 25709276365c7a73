"""Telling waiting callers that a call has moved on. A message is only a hint: waiters also watch the call's row."""

import logging
from uuid import UUID

from django.db import transaction
from redis import RedisError

from foundation import broker
from runtime.calls.reports import Report

CHANNEL = "toolcrib.replies"
ID_LENGTH = 36
_MAX_INLINE_BYTES = 64 * 1024

logger = logging.getLogger(__name__)


def announce(call_id: UUID | str, report: Report | None = None) -> None:
    """A small report travels with the message, and saves its waiter a query."""
    inline = report.to_bytes() if report and len(report.outcome) <= _MAX_INLINE_BYTES else b""
    try:
        broker.client().publish(CHANNEL, str(call_id).encode() + inline)
    except RedisError as error:
        logger.warning("The broker can't be reached, so callers learn of outcomes late: %s", error)


def announce_on_commit(call_id: UUID) -> None:
    transaction.on_commit(lambda: announce(call_id))
