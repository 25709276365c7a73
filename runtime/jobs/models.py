"""What is known of a durable call at its provider."""

from django.db import models

from audit.models import Event
from foundation import jsontext
from foundation.models import UNCHECKED
from foundation.stored import parsed
from runtime.calls.models import Call


class Job(models.Model):
    """It exists once the provider's id is known. Its id and state are JSON text."""

    call = models.OneToOneField(Call, models.DO_NOTHING, primary_key=True)
    task_id = models.TextField("provider's id")
    state = models.TextField(blank=True)
    receipt_event = models.ForeignKey(Event, null=True, help_text="Its details have the latest receipt.", **UNCHECKED)
    polls = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0, help_text="Polls in a row that failed.")
    deadline = models.DateTimeField()
    due_at = models.DateTimeField(null=True, help_text="When the next poll may be claimed.")
    woken_at = models.DateTimeField(null=True, help_text="When a worker was last told of that poll.")

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="jobs_due")]

    def __str__(self) -> str:
        return f"Job {self.call_id}"

    @property
    def receipt(self) -> str:
        """As JSON text. It may name a person, so it is kept only in a payload, which can be erased."""
        details = getattr(getattr(self.receipt_event, "payload", None), "details", "")
        return details and jsontext.dumps(parsed(details)["receipt"]).decode()
