"""Requests to people, and what they decided."""

from django.db import models
from django.db.models import Q

from audit.models import Event
from foundation.models import Record
from registry.models import Descriptor, Tool
from workspaces.models import Owned, Subject, User


class RequestStatus(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class Verdict(models.TextChoices):
    APPROVE = "approve"
    REJECT = "reject"


class Request(Owned):
    """A question about exactly this code with exactly these arguments."""

    about = models.UUIDField(db_index=True, help_text="The asker's id for what waits on the answer.")
    status = models.CharField(max_length=16, choices=RequestStatus, default=RequestStatus.PENDING)
    subject = models.ForeignKey(Subject, models.PROTECT, related_name="+")
    person = models.ForeignKey(User, models.PROTECT, related_name="+", verbose_name="responsible person")
    token = models.UUIDField(null=True, help_text="The token that asked, which may not decide.")
    tool = models.ForeignKey(Tool, models.PROTECT, related_name="+")
    descriptor = models.ForeignKey(Descriptor, models.PROTECT, null=True, related_name="+")
    version = models.CharField(max_length=64, blank=True)
    digest = models.CharField(max_length=71, blank=True)
    arguments_event = models.ForeignKey(Event, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    independent = models.BooleanField(default=False, help_text="The responsible person may not approve.")
    expires_at = models.DateTimeField()
    settled_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [models.Index(fields=["expires_at"], condition=Q(status="pending"), name="requests_pending")]

    def __str__(self) -> str:
        return f"{self.subject} asks to call {self.tool}"


class Decision(Record):
    """One person's verdict. Their reason is in the event's payload, where it can be erased."""

    request = models.ForeignKey(Request, models.PROTECT, related_name="decisions")
    person = models.ForeignKey(User, models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=8, choices=Verdict)
    event = models.ForeignKey(Event, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["request", "person"], name="one_decision_per_person")]

    def __str__(self) -> str:
        return f"{self.person}: {self.verdict}"
