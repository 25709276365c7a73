"""Reading grants."""

from collections import defaultdict
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from registry import implementations
from registry.grants import policy
from registry.grants.models import Definition, Grant, Holding, Mode
from registry.implementations import Implementation
from registry.models import Package, Tool
from registry.selectors import tools_with_code
from workspaces.callers import Caller
from workspaces.models import Permission, User, WorkspaceGroup
from workspaces.permissions import permitted, workspaces_of, workspaces_where
from workspaces.selectors import automations, subjects


def grants(person: User | None) -> QuerySet[Grant]:
    """Those that the person could have given, those of their own subjects, and all of them for a reviewer."""
    return Grant.objects.filter(
        _overseen(person, Permission.REVIEW_LOG)
        | Exists(permitted(person, Permission.GRANT_TOOL, Tool.objects.filter(pk=OuterRef("tool"))))
        | Exists(subjects(person).filter(pk=OuterRef("subject"), person=person))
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


def _overseen(person: User | None, permission: Permission) -> Q:
    return Q(workspace__in=workspaces_where(person, permission))


def definitions(person: User | None) -> QuerySet[Definition]:
    return Definition.objects.filter(
        _overseen(person, Permission.GRANT_TOOL)
        | _overseen(person, Permission.REVIEW_LOG)
        | Q(agent__person=person, workspace__in=workspaces_of(person))
        | Q(agent__in=permitted(person, Permission.MANAGE_AGENT, automations(person)))
    ).select_related("agent", "published_by")


def holdings(person: User | None) -> QuerySet[Holding]:
    """One's own, those on what one created, and all of them for those who manage members or review."""
    if person is None:
        return Holding.objects.none()
    return Holding.objects.filter(
        _overseen(person, Permission.MANAGE_MEMBERS)
        | _overseen(person, Permission.REVIEW_LOG)
        | Q(person=person)
        | Q(group__in=WorkspaceGroup.objects.filter(user=person))
        | Q(object_id__in=Package.objects.filter(created_by=person).values("pk"))
        | Q(object_id__in=automations(person).filter(person=person).values("pk")),
        workspace__in=workspaces_of(person),
    ).select_related("person", "group")


def in_state(found: QuerySet[Grant], state: str) -> QuerySet[Grant]:
    expired, standing = Q(expires_at__lte=timezone.now()), Q(revoked_at=None)
    states = {"in_force": standing & ~expired, "expired": standing & expired, "revoked": ~standing, "all": Q()}
    return found.filter(states[state])
