"""What only the pages need: running totals of usage (see `toolcrib.pages.tallying`), and calls seen as jobs."""

from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db import models

from foundation.models import UNCHECKED, Record
from registry.models import Tool
from runtime.calls.models import Call
from workspaces.models import Subject, User, Workspace


class Tally(Record):
    """What the calls of one agent to one tool, for one person, used on one day."""

    workspace = models.ForeignKey(Workspace, **UNCHECKED)
    day = models.DateTimeField()
    agent = models.ForeignKey(Subject, null=True, **UNCHECKED)
    person = models.ForeignKey(User, **UNCHECKED)
    tool = models.ForeignKey(Tool, **UNCHECKED)
    calls = models.BigIntegerField(default=0)
    failures = models.BigIntegerField(default=0)
    cpu_us = models.BigIntegerField("CPU microseconds", default=0)
    network_bytes = models.BigIntegerField(default=0)

    class Meta:
        verbose_name_plural = "tallies"
        indexes = [models.Index(fields=["workspace", "day"], name="tally_by_day")]

    def __str__(self) -> str:
        return f"Usage on {self.day:%Y-%m-%d}"


class TallyMark(models.Model):
    """Which of a workspace's calls its tallies hold: all up to `through`, except those `left_out`."""

    workspace = models.OneToOneField(Workspace, models.DO_NOTHING, primary_key=True, db_constraint=False)
    through = models.UUIDField(default=UUID(int=0))
    left_out = ArrayField(models.UUIDField(), default=list, help_text="Their usage could still change.")

    def __str__(self) -> str:
        return f"Tallied through {self.through}"


class JobCall(Call):
    class Meta:
        proxy = True
        verbose_name = "job"
