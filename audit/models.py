"""A log, its insert-only events, and their erasable payloads."""

from django.db import models

from foundation.models import Record


class Log(Record):
    """A workspace points to its log. The one log that none points to holds the deployment's own events."""

    def __str__(self) -> str:
        return f"Log {self.id}"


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
        ]

    def __str__(self) -> str:
        return self.type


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
