"""Raising and clearing a log's alarm."""

import logging
from uuid import UUID

from django.db import transaction

from audit import recording
from audit.catalogue import log as events
from audit.models import Head, Log

logger = logging.getLogger(__name__)


@transaction.atomic
def sound(log_id: UUID, finding: str, *, halt: bool) -> None:
    """With `halt`, the log's events are still written, but wait unsealed until an operator resumes it."""
    logger.error("AUDIT ALARM for log %s: %s", log_id, finding)
    head, _ = Head.objects.select_for_update().get_or_create(log_id=log_id)
    if head.halted or (head.alarm == finding and not halt):
        return
    Head.objects.filter(pk=log_id).update(alarm=finding, halted=halt)
    told = Log.objects.filter(pk__in=[log_id, recording.DEPLOYMENT_LOG]).values_list("id", flat=True)
    for told_id in told:
        data = {"log": log_id, "finding": finding, "halted": halt}
        recording.record(told_id, events.LOG_ALARM, actor=recording.SYSTEM, data=data)


@transaction.atomic
def clear(log_id: UUID) -> None:
    if Head.objects.filter(pk=log_id, halted=False).exclude(alarm="").update(alarm=""):
        recording.record(log_id, events.LOG_CLEARED, actor=recording.SYSTEM, data={"log": log_id})
