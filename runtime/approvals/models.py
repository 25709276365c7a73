"""Requests to people, what they decided, who may decide, and where they are told."""

from django.db import models
from django.db.models import Q

from audit.models import Event
from foundation.encryption import EncryptedField
from foundation.models import UNCHECKED, Record
from foundation.outbox import Outgoing
from registry.models import Descriptor, Tool
from workspaces.models import Owned, Subject, Turn, User, WorkspaceGroup

DEFAULT_WAIT_SECONDS = 24 * 3600


class RequestKind(models.TextChoices):
    APPROVAL = "approval"
    RESUME = "resume"
    FREE_TEXT = "free_text"
    SINGLE_CHOICE = "single_choice"
    MULTI_CHOICE = "multi_choice"


class RequestStatus(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    ANSWERED = "answered"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class Verdict(models.TextChoices):
    APPROVE = "approve"
    REJECT = "reject"


class Request(Owned):
    """A question about exactly this code with exactly these arguments. What people read is in events' payloads."""

    about = models.UUIDField(db_index=True, help_text="The asker's id for what waits on the answer.")
    kind = models.CharField(max_length=16, choices=RequestKind, default=RequestKind.APPROVAL)
    status = models.CharField(max_length=16, choices=RequestStatus, default=RequestStatus.PENDING)
    subject = models.ForeignKey(Subject, models.PROTECT, related_name="+")
    person = models.ForeignKey(User, models.PROTECT, related_name="+", verbose_name="responsible person")
    token = models.UUIDField(null=True, help_text="The token that asked, which may not decide.")
    turn = models.ForeignKey(Turn, models.PROTECT, null=True, related_name="+")
    tool = models.ForeignKey(Tool, models.PROTECT, related_name="+")
    descriptor = models.ForeignKey(Descriptor, models.PROTECT, null=True, related_name="+")
    version = models.CharField(max_length=64, blank=True)
    digest = models.CharField(max_length=71, blank=True)
    arguments_event = models.ForeignKey(Event, **UNCHECKED)
    prompt_event = models.ForeignKey(
        Event, null=True, help_text="The package's own question, if it asked one.", **UNCHECKED
    )
    preview_event = models.ForeignKey(Event, null=True, help_text="The outcome of the tool's preview.", **UNCHECKED)
    previewing = models.BooleanField(default=False, help_text="The preview is still being made.")
    note = models.CharField(
        max_length=300, blank=True, help_text="Why the platform asks, if the grant does not say to."
    )
    independent = models.BooleanField(default=False, help_text="The responsible person may not approve.")
    expires_at = models.DateTimeField()
    settled_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["expires_at"], condition=Q(status="pending"), name="requests_pending"),
            models.Index(
                fields=["workspace", "subject"], condition=Q(status="pending"), name="requests_pending_by_subject"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.subject} asks about {self.tool}"


class Decision(Record):
    """One person's verdict. Their reason is in the event's payload, where it can be erased."""

    request = models.ForeignKey(Request, models.PROTECT, related_name="decisions")
    person = models.ForeignKey(User, models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=8, choices=Verdict)
    event = models.ForeignKey(Event, **UNCHECKED)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["request", "person"], name="one_decision_per_person")]

    def __str__(self) -> str:
        return f"{self.person}: {self.verdict}"


class Rule(Owned):
    """How one tool's calls are approved or, with no tool, those of every tool that has no rule of its own."""

    tool = models.ForeignKey(Tool, models.PROTECT, null=True, blank=True, related_name="+")
    approvers = models.ManyToManyField(User, blank=True, related_name="+")
    groups = models.ManyToManyField(WorkspaceGroup, blank=True, related_name="+")
    named = models.BooleanField(default=False, help_text="Only the approvers and groups listed may decide.")
    quorum = models.PositiveSmallIntegerField(default=1)
    independent = models.BooleanField(default=False)
    expires_after_seconds = models.PositiveIntegerField(default=DEFAULT_WAIT_SECONDS)

    class Meta:
        verbose_name = "approval rule"
        constraints = [
            models.UniqueConstraint(fields=["workspace", "tool"], nulls_distinct=False, name="one_rule_per_tool")
        ]

    def __str__(self) -> str:
        return f"Rule for {self.tool or 'every other tool'}"


class Channel(Owned):
    """Where new requests are announced: an Apprise address, which is a secret."""

    name = models.CharField(max_length=100)
    service = models.CharField(max_length=32, editable=False)
    address = EncryptedField(editable=False)

    def __str__(self) -> str:
        return self.name


class Notification(Outgoing):
    """To a channel, or by email to one person."""

    request = models.ForeignKey(Request, models.CASCADE, related_name="notifications")
    channel = models.ForeignKey(Channel, models.CASCADE, null=True, related_name="notifications")
    person = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return f"To {self.channel or self.person}"
