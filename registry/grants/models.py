"""Grants, agent definitions, and the permissions that people hold."""

from django.db import models
from django.db.models import Q

from registry.models import Tool
from workspaces.models import Owned, Permission, Subject, User, Workspace, WorkspaceGroup


class Mode(models.TextChoices):
    """In order of strength: where several grants apply, the last of these wins."""

    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Definition(Owned):
    """One published version of an agent's grants. It never changes."""

    agent = models.ForeignKey(Subject, models.PROTECT, related_name="definitions")
    version = models.PositiveIntegerField()
    grants = models.JSONField()
    published_by = models.ForeignKey(User, models.PROTECT, related_name="+")

    class Meta:
        verbose_name = "agent definition"
        constraints = [models.UniqueConstraint(fields=["agent", "version"], name="one_definition_per_version")]

    def __str__(self) -> str:
        return f"{self.agent}, version {self.version}"


class Grant(Owned):
    """A grant is never edited: it is revoked, and another is made."""

    subject = models.ForeignKey(Subject, models.PROTECT, related_name="grants")
    tool = models.ForeignKey(Tool, models.PROTECT, related_name="grants")
    mode = models.CharField(max_length=8, choices=Mode)
    scope = models.JSONField(default=dict, blank=True, help_text="The values permitted for each scope field.")
    condition = models.TextField(blank=True, help_text="CEL, over `args`.")
    independent = models.BooleanField(default=False, help_text="Someone other than the responsible person approves.")
    declared = models.BooleanField(default=False, help_text="It was written by a definition or by `toolcrib apply`.")
    expires_at = models.DateTimeField(null=True, blank=True)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [models.Index(fields=["subject", "tool"], condition=Q(revoked_at=None), name="grants_in_force")]

    def __str__(self) -> str:
        return f"{self.mode} {self.tool} for {self.subject}"


class Holding(models.Model):
    """A permission that a person or a group holds beyond their roles: a view over django-guardian's tables."""

    id = models.UUIDField(primary_key=True)
    workspace = models.ForeignKey(Workspace, models.DO_NOTHING, related_name="+")
    permission = models.CharField(max_length=100, choices=Permission)
    person = models.ForeignKey(User, models.DO_NOTHING, null=True, related_name="+")
    group = models.ForeignKey(WorkspaceGroup, models.DO_NOTHING, null=True, related_name="+")
    object_kind = models.CharField(max_length=16)
    object_id = models.UUIDField()
    object_name = models.CharField(max_length=254)

    class Meta:
        managed = False
        verbose_name = "permission"

    def __str__(self) -> str:
        return f"{self.holder} may {self.get_permission_display()}: the {self.object_kind} {self.object_name}"

    @property
    def holder(self) -> User | WorkspaceGroup:
        holder = self.person or self.group
        assert holder is not None
        return holder
