"""A person's test of a draft. An agent's test is a call of a built-in tool, and needs no row here."""

from django.db import models
from django.db.models import Q

from audit.models import Event
from foundation.encryption import EncryptedField
from foundation.models import UNCHECKED
from registry.models import Bundle
from runtime.calls.states import Status
from workspaces.models import Owned, User


class DraftTest(Owned):
    bundle = models.ForeignKey(Bundle, models.PROTECT, related_name="+")
    action = models.CharField(max_length=128)
    person = models.ForeignKey(User, models.PROTECT, related_name="+")
    status = models.CharField(max_length=24, choices=Status, default=Status.QUEUED)
    arguments = EncryptedField(blank=True, editable=False, help_text="Kept only until a worker takes them.")
    due_at = models.DateTimeField(null=True, help_text="When it is given up, unless it has moved on.")
    withdrawn = models.BooleanField(default=False, help_text="Tells the worker to stop it.")
    outcome_event = models.ForeignKey(Event, null=True, **UNCHECKED)

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="draft_tests_due")]

    def __str__(self) -> str:
        return f"Test of {self.action}"
