"""Grants."""

from django.db import models
from django.db.models import Q

from registry.models import Tool
from workspaces.models import Owned, Subject, User


class Mode(models.TextChoices):
    """In order of strength: where several grants apply, the last of these wins."""

    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Grant(Owned):
    """A grant is never edited: it is revoked, and another is made."""

    subject = models.ForeignKey(Subject, models.PROTECT, related_name="grants")
    tool = models.ForeignKey(Tool, models.PROTECT, related_name="grants")
    mode = models.CharField(max_length=8, choices=Mode)
    expires_at = models.DateTimeField(null=True, blank=True)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [models.Index(fields=["subject", "tool"], condition=Q(revoked_at=None), name="grants_in_force")]

    def __str__(self) -> str:
        return f"{self.mode} {self.tool} for {self.subject}"
