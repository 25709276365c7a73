"""A call, from admission to outcome."""

from typing import Any

from django.db import models
from django.db.models import Q

from audit.models import Event
from foundation.encryption import EncryptedField
from foundation.models import Record
from registry.grants.models import Grant
from registry.models import Bundle, Descriptor, Tool
from runtime.approvals.models import Request
from runtime.calls.states import Status
from workspaces.models import Subject, Turn, User, Workspace

# What a call points to is never deleted, and a constraint would make concurrent calls lock the same rows.
_UNCHECKED: dict[str, Any] = {
    "on_delete": models.DO_NOTHING,
    "db_constraint": False,
    "db_index": False,
    "related_name": "+",
}


class Call(Record):
    workspace = models.ForeignKey(Workspace, **_UNCHECKED)
    status = models.CharField(max_length=24, choices=Status)

    subject = models.ForeignKey(Subject, **_UNCHECKED)
    agent = models.ForeignKey(Subject, null=True, **_UNCHECKED)
    turn = models.ForeignKey(Turn, null=True, **_UNCHECKED)
    person = models.ForeignKey(User, verbose_name="responsible person", **_UNCHECKED)
    token = models.UUIDField(null=True)
    parent = models.ForeignKey("self", null=True, **_UNCHECKED)

    tool = models.ForeignKey(Tool, **_UNCHECKED)
    descriptor = models.ForeignKey(Descriptor, null=True, **_UNCHECKED)
    bundle = models.ForeignKey(Bundle, null=True, **_UNCHECKED)
    grant = models.ForeignKey(Grant, null=True, **_UNCHECKED)
    request = models.ForeignKey(Request, null=True, help_text="The latest question to people.", **_UNCHECKED)
    revision = models.BigIntegerField(null=True, help_text="The workspace's revision when authority was checked.")
    valid_until = models.DateTimeField(null=True, help_text="When that check lapses though nothing has changed.")

    arguments_event = models.ForeignKey(Event, **_UNCHECKED)
    hidden_arguments = EncryptedField(blank=True, editable=False)
    fingerprint = models.CharField(max_length=64, blank=True, editable=False)
    idempotency_key = models.CharField(max_length=255, blank=True)

    due_at = models.DateTimeField(null=True, help_text="When the sweeper steps in, unless the call has moved on.")
    claim = models.UUIDField(null=True, help_text="The id of its `call.started` event.")
    stop_reason = models.CharField(max_length=32, blank=True, db_default="", help_text="Tells the worker to stop it.")
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    outcome_event = models.ForeignKey(Event, null=True, **_UNCHECKED)
    error_code = models.CharField(max_length=32, blank=True, db_default="")

    cpu_us = models.BigIntegerField("CPU microseconds", db_default=0)
    wall_us = models.BigIntegerField("wall microseconds", db_default=0)
    peak_memory_bytes = models.BigIntegerField(db_default=0)
    network_bytes = models.BigIntegerField(db_default=0)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "id"], name="call_by_workspace"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="calls_due"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["subject", "idempotency_key"], condition=~Q(idempotency_key=""), name="one_call_per_key"
            )
        ]

    def __str__(self) -> str:
        return f"Call {self.id}"
