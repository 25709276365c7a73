"""Reading grants."""

from collections import defaultdict
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from registry import implementations
from registry.grants import policy
from registry.grants.models import Grant, Mode
from registry.implementations import Implementation
from registry.models import Tool
from registry.selectors import tools_with_code
from workspaces.callers import Caller
from workspaces.models import Permission, User, Workspace
from workspaces.permissions import permitted, workspaces_of


def grants(person: User | None) -> QuerySet[Grant]:
    """Those that the person could have given, those of their own subjects, and all of them for a reviewer."""
    return Grant.objects.filter(
        Q(tool__in=permitted(person, Permission.GRANT_TOOL, Tool.objects.all()))
        | Q(workspace__in=permitted(person, Permission.REVIEW_LOG, Workspace.objects.all()))
        | Q(subject__person=person, workspace__in=workspaces_of(person))
    ).select_related("subject", "tool")


def held_by(caller: Caller) -> QuerySet[Grant]:
    return Grant.objects.filter(subject__in=caller.holders, revoked_at=None)


def callable_tools(caller: Caller) -> list[tuple[Implementation, policy.Ruling]]:
    """What the caller may call now, by name."""
    by_tool: dict[UUID, list[Grant]] = defaultdict(list)
    for grant in held_by(caller):
        by_tool[grant.tool_id].append(grant)
    now = timezone.now()
    found = []
    for row in tools_with_code().filter(pk__in=held_by(caller).values("tool"), deleted_at=None):
        tool = implementations.current(row)
        ruling = policy.decide(by_tool[row.id], caller, tool, None, now)
        if ruling.mode != Mode.DENY and not tool.blocked:
            found.append((tool, ruling))
    return sorted(found, key=lambda entry: entry[0].name)
