"""Raising and clearing a log's alarm."""

import logging
from typing import Any
from uuid import UUID

from django.db import transaction

from audit import recording
from audit.catalogue import EventType
from audit.catalogue import log as events
from audit.models import Head, Log

logger = logging.getLogger(__name__)


def record_in_both(log_id: UUID, kind: EventType, **fields: Any) -> None:
    """In the log and in the deployment's. If a restore took the whole workspace away, only that one is left."""
    for told in Log.objects.filter(pk__in=[log_id, recording.DEPLOYMENT_LOG]):
        recording.record(told.id, kind, **fields)


@transaction.atomic
def sound(log_id: UUID, finding: str, *, halt: bool) -> None:
    """With `halt`, the log's events are still written, but wait unsealed until an operator resumes it."""
    logger.error("AUDIT ALARM for log %s: %s", log_id, finding)
    head, _ = Head.objects.select_for_update().get_or_create(log_id=log_id)
    if head.halted or (head.alarm == finding and not halt):
        return
    Head.objects.filter(pk=log_id).update(alarm=finding, halted=halt)
    data = {"log": log_id, "finding": finding, "halted": halt}
    record_in_both(log_id, events.LOG_ALARM, actor=recording.SYSTEM, data=data)


@transaction.atomic
def clear(log_id: UUID) -> None:
    if Head.objects.filter(pk=log_id, halted=False).exclude(alarm="").update(alarm=""):
        recording.record(log_id, events.LOG_CLEARED, actor=recording.SYSTEM, data={"log": log_id})
