"""A call from admission to outcome, the budgets that it counts against, and the webhooks that it ends with."""

from django.db import models
from django.db.models import Q

from audit.models import Event
from foundation.encryption import EncryptedField
from foundation.models import UNCHECKED, Record
from foundation.outbox import Outgoing
from registry.grants.models import Grant
from registry.models import Bundle, Descriptor, Tool
from runtime.approvals.models import Request
from runtime.calls.states import OPEN, Status
from workspaces.models import Owned, Subject, Turn, User, Workspace

UNSETTLED = Q(status__in=["pending_approval", "pending_user_input", "outcome_unknown"], resolved_at=None)
"""Calls that bear on a repeat of their request."""
_PAUSED = Q(status__in=sorted(OPEN), due_at__isnull=True)
IS_OPEN = Q(due_at__isnull=False) | _PAUSED
"""Calls that have not ended, put so that two small indexes find them."""


class Purpose(models.TextChoices):
    """Why a call has a parent."""

    FOLLOWUP = "followup", "A person's answer led to it, and its parent ends as it does"
    PREVIEW = "preview", "It shows an approver what its parent would do"
    NESTED = "nested", "Its parent's code made it"


class Call(Record):
    workspace = models.ForeignKey(Workspace, **UNCHECKED)
    status = models.CharField(max_length=24, choices=Status)

    subject = models.ForeignKey(Subject, **UNCHECKED)
    agent = models.ForeignKey(Subject, null=True, **UNCHECKED)
    turn = models.ForeignKey(Turn, null=True, **UNCHECKED)
    person = models.ForeignKey(User, verbose_name="responsible person", **UNCHECKED)
    token = models.UUIDField(null=True)
    parent = models.ForeignKey("self", null=True, **UNCHECKED)
    purpose = models.CharField(max_length=8, choices=Purpose, blank=True)
    durable = models.BooleanField(default=False, help_text="It is a job: its caller does not wait for it.")
    watched = models.BooleanField(default=False, help_text="More than its caller's wait depends on how it ends.")

    tool = models.ForeignKey(Tool, **UNCHECKED)
    descriptor = models.ForeignKey(Descriptor, null=True, **UNCHECKED)
    bundle = models.ForeignKey(Bundle, null=True, **UNCHECKED)
    grant = models.ForeignKey(Grant, null=True, **UNCHECKED)
    request = models.ForeignKey(Request, null=True, help_text="The latest question to people.", **UNCHECKED)
    revision = models.BigIntegerField(null=True, help_text="The workspace's revision when authority was checked.")
    valid_until = models.DateTimeField(null=True, help_text="When that check lapses though nothing has changed.")

    arguments_event = models.ForeignKey(Event, **UNCHECKED)
    hidden_arguments = EncryptedField(blank=True, editable=False)
    fingerprint = models.CharField(max_length=64, blank=True, editable=False)
    idempotency_key = models.CharField(max_length=255, blank=True)

    due_at = models.DateTimeField(null=True, help_text="When the sweeper steps in, unless the call has moved on.")
    claim = models.UUIDField(null=True, help_text="The id of its `call.started` event.")
    stop_reason = models.CharField(max_length=32, blank=True, db_default="", help_text="Tells the worker to stop it.")
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    outcome_event = models.ForeignKey(Event, null=True, **UNCHECKED)
    resolved_at = models.DateTimeField(null=True, help_text="When a person settled its unknown outcome.")
    error_code = models.CharField(max_length=32, blank=True, db_default="")

    cpu_us = models.BigIntegerField("CPU microseconds", db_default=0)
    wall_us = models.BigIntegerField("wall microseconds", db_default=0)
    peak_memory_bytes = models.BigIntegerField(db_default=0)
    network_bytes = models.BigIntegerField(db_default=0)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "id"], name="call_by_workspace"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="calls_due"),
            models.Index(fields=["workspace"], condition=_PAUSED, name="calls_paused"),
            models.Index(fields=["parent"], condition=Q(parent__isnull=False), name="calls_by_parent"),
            models.Index(fields=["workspace", "id"], condition=Q(durable=True), name="calls_durable"),
            models.Index(fields=["workspace", "fingerprint"], condition=UNSETTLED, name="calls_unsettled"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["subject", "idempotency_key"], condition=~Q(idempotency_key=""), name="one_call_per_key"
            ),
            models.CheckConstraint(condition=~Q(status="queued") | Q(started_at=None), name="calls_start_once"),
        ]

    def __str__(self) -> str:
        return f"Call {self.id}"


class Period(models.TextChoices):
    MINUTE = "minute"
    HOUR = "hour"
    DAY = "day"
    MONTH = "month"


class Budget(Owned):
    """Limits on the calls of a workspace, or on those of one agent, one tool or both. Periods follow UTC."""

    agent = models.ForeignKey(Subject, models.PROTECT, null=True, blank=True, related_name="+")
    tool = models.ForeignKey(Tool, models.PROTECT, null=True, blank=True, related_name="+")
    period = models.CharField(max_length=8, choices=Period, default=Period.DAY)
    max_calls = models.PositiveBigIntegerField("calls", null=True, blank=True)
    max_cpu_seconds = models.FloatField("CPU seconds", null=True, blank=True)
    max_concurrent = models.PositiveIntegerField("calls at once", null=True, blank=True)

    def __str__(self) -> str:
        return " calling ".join(str(part) for part in (self.agent, self.tool) if part) or "The whole workspace"


class Spending(models.Model):
    """What has counted against a budget in its latest period."""

    budget = models.OneToOneField(Budget, models.CASCADE, primary_key=True)
    since = models.DateTimeField()
    calls = models.BigIntegerField()
    cpu_us = models.BigIntegerField("CPU microseconds")

    def __str__(self) -> str:
        return f"Spent by {self.budget}"


class Webhook(Owned):
    """Where a subject is told how its waiting calls and its jobs ended. An agent's serves its sessions too."""

    subject = models.ForeignKey(Subject, models.PROTECT, related_name="+")
    host = models.CharField(max_length=300)
    url = EncryptedField(editable=False)
    secret = EncryptedField(editable=False)

    def __str__(self) -> str:
        return f"{self.subject} at {self.host}"


class Delivery(Outgoing):
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    call = models.ForeignKey(Call, **UNCHECKED)

    class Meta(Outgoing.Meta):
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return f"To {self.webhook}"
