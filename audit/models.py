"""A log, its insert-only events and leaves, their erasable payloads, and its exports."""

from functools import cached_property
from typing import Any
from uuid import UUID

import orjson
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from foundation.display import counted
from foundation.models import Record

ROUTINE = ("call.requested", "call.started", "call.finished")
"""Nearly every event is of these types, so an index by type would cost each call and find nothing sooner."""


class Log(Record):
    """A workspace points to its log. The one log that none points to holds the deployment's own events."""

    retention_days = models.PositiveIntegerField(
        db_default=400,
        default=400,
        validators=[MinValueValidator(1), MaxValueValidator(36_500)],
        help_text="Arguments, results, names and reasons are removed after this many days. Events stay for ever.",
    )
    legal_hold = models.BooleanField(
        db_default=False, default=False, help_text="While this is on, nothing is removed by retention or erasure."
    )
    expired_before = models.UUIDField(
        db_default=UUID(int=0), editable=False, help_text="Retention has dealt with every event before this one."
    )

    class Meta:
        verbose_name_plural = "log retention"

    def __str__(self) -> str:
        return "Audit log"


class Event(models.Model):
    """`line` is the evidence, byte for byte. The other columns repeat parts of it for searching."""

    id = models.UUIDField(primary_key=True)
    # Logs are never deleted, and a constraint would make every writer lock the log's row.
    log = models.ForeignKey(Log, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="events")
    type = models.TextField()
    time = models.DateTimeField()
    actor = models.TextField()
    call = models.UUIDField(null=True)
    line = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=["log", "id"], name="event_by_log"),
            models.Index(fields=["call"], name="event_by_call", condition=models.Q(call__isnull=False)),
            models.Index(fields=["log", "type", "id"], name="event_by_type", condition=~models.Q(type__in=ROUTINE)),
            models.Index(fields=["log", "actor", "id"], name="event_by_actor", condition=~models.Q(actor="system")),
        ]

    def __str__(self) -> str:
        return self.type

    @cached_property
    def parsed(self) -> dict[str, Any]:
        return dict(orjson.loads(self.line))


class Payload(models.Model):
    """The parts of an event that may hold personal data, as JSON. The event has their salted hashes.

    `details` is names, reasons and values before and after; `content` is a call's arguments or its result.
    """

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False)
    person = models.UUIDField(null=True, help_text="Whose data this is, for erasure.")
    details_salt = models.TextField(blank=True)
    details = models.TextField(blank=True)
    content_salt = models.TextField(blank=True)
    content = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Payload of {self.event_id}"


class Leaf(models.Model):
    """An event's place in its log's tree. Until it has one, the event waits in the table audit_unsealed."""

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False)
    log = models.ForeignKey(Log, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="leaves")
    index = models.BigIntegerField()
    nodes = models.BinaryField(help_text="The hashes of the perfect subtrees that end here, from the leaf upward.")

    class Meta:
        verbose_name_plural = "leaves"
        constraints = [models.UniqueConstraint(fields=["log", "index"], name="leaf_by_index")]

    def __str__(self) -> str:
        return f"Leaf {self.index}"


class Head(models.Model):
    """Where a log's tree has got to, and what the last check of it found."""

    log = models.OneToOneField(Log, models.DO_NOTHING, primary_key=True, db_constraint=False)
    size = models.BigIntegerField(default=0)
    peaks = models.BinaryField(default=b"")
    checkpoint = models.TextField(blank=True)
    sealed_at = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(null=True, help_text="When every event was last compared with the checkpoint.")
    alarm = models.TextField(blank=True)
    halted = models.BooleanField(default=False, help_text="To sign again would fork the log.")
    tallied = models.BigIntegerField(db_default=0, default=0, help_text="How many events the tallies cover.")

    def __str__(self) -> str:
        return f"Head after {counted(self.size, 'event')}"


class Tally(models.Model):
    """A day's count of something in a log's sealed events, so that reports need not read every call."""

    class Kind(models.TextChoices):
        GRANT = "grant"
        SECRET = "secret"
        HOST = "host"
        REFUSED_HOST = "refused_host"
        SELF_APPROVAL = "self_approval"

    log = models.ForeignKey(Log, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="tallies")
    kind = models.CharField(max_length=16, choices=Kind)
    day = models.DateField()
    tool = models.TextField()
    key = models.TextField(help_text="A grant's id, a secret's name, a host, or a decision's event.")
    count = models.BigIntegerField()
    last_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "tallies"
        constraints = [models.UniqueConstraint(fields=["log", "kind", "day", "tool", "key"], name="audit_tally_by_day")]

    def __str__(self) -> str:
        return f"{self.kind} {self.key} on {self.day}"


class Format(models.TextChoices):
    ZIP = "zip", "Verifiable ZIP"
    OCSF = "ocsf", "OCSF 1.8 JSON Lines"
    CSV = "csv", "CSV"


class Payloads(models.TextChoices):
    NONE = "none", "Events only"
    DETAILS = "details", "With names, reasons and values"
    ALL = "all", "With arguments and results too"


class Schedule(Record):
    """A series of exports, each of which starts where the last ended."""

    log = models.ForeignKey(Log, models.PROTECT, related_name="schedules", verbose_name="workspace")
    destination = models.CharField(max_length=100, help_text="One of the places that the operator has set up.")
    folder = models.TextField(editable=False)
    every_minutes = models.PositiveIntegerField(
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(44_640)],
        help_text="60 is on the hour, and 1440 is at midnight UTC.",
    )
    format = models.CharField(
        max_length=8, choices=Format, default=Format.ZIP, help_text="OCSF and CSV files are written beside the ZIP."
    )
    payloads = models.CharField(
        max_length=8,
        choices=Payloads,
        default=Payloads.NONE,
        help_text="A delivered file is never changed, so retention and erasure can't reach payloads in it.",
    )
    enabled = models.BooleanField(default=True)
    due_at = models.DateTimeField(default=timezone.now, editable=False)
    failures = models.PositiveIntegerField(default=0, editable=False, help_text="In a row.")
    error = models.TextField(blank=True, editable=False)

    class Meta:
        verbose_name = "export schedule"

    def __str__(self) -> str:
        period = "minute" if self.every_minutes == 1 else f"{self.every_minutes:,} minutes"
        return f"Every {period} to {self.destination}"


class Export(Record):
    """A range of a log under one checkpoint. No file is kept: it is written afresh for each download or delivery."""

    class Status(models.TextChoices):
        PENDING = "pending"
        READY = "ready"

    log = models.ForeignKey(Log, models.PROTECT, related_name="exports")
    actor = models.TextField()
    status = models.CharField(max_length=8, choices=Status, default=Status.PENDING)
    format = models.CharField(max_length=8, choices=Format, default=Format.ZIP)
    payloads = models.CharField(max_length=8, choices=Payloads, default=Payloads.DETAILS)
    since = models.DateTimeField(null=True)
    until = models.DateTimeField(null=True)
    start = models.BigIntegerField(default=0, help_text="The index of its first event.")
    end = models.BigIntegerField(null=True, help_text="The index after its last event.")
    checkpoint = models.TextField(blank=True)
    schedule = models.ForeignKey(Schedule, models.PROTECT, null=True, related_name="exports", db_index=False)
    sequence = models.PositiveIntegerField(default=0, help_text="Its number in its schedule's series, from 1.")
    previous = models.TextField(blank=True, help_text="The digest of the manifest before it in the series.")
    digest = models.TextField(blank=True, help_text="Of the delivered manifest.")
    files = models.JSONField(default=dict, help_text="The digest of each delivered file, by name.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["schedule", "sequence"], name="export_by_sequence")]
        indexes = [models.Index(fields=["id"], name="export_pending", condition=models.Q(status="pending"))]

    def __str__(self) -> str:
        return f"Export of {self.created_at:%Y-%m-%d %H:%M}"
