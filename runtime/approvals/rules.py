"""Who may decide, and how many it takes. Rules are read when people decide, so a change applies to waiting requests."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.db.models import Exists, F, Q, QuerySet

from registry.models import Tool
from runtime.approvals.models import Request, RequestKind, RequestStatus, Rule, Verdict
from workspaces.models import Permission, User
from workspaces.permissions import can, holders
from workspaces.selectors import people_behind


def applying_to(workspace: Any, tool: Any) -> QuerySet[Rule]:
    """The first of these holds."""
    return Rule.objects.filter(Q(tool=tool) | Q(tool=None), workspace=workspace).order_by(
        F("tool").asc(nulls_last=True)
    )


def rule_for(workspace_id: UUID, tool_id: UUID) -> Rule:
    return applying_to(workspace_id, tool_id).first() or Rule(workspace_id=workspace_id)


def is_independent(request: Request, rule: Rule) -> bool:
    return request.independent or rule.independent or request.workspace.independent_approval


def _interested(request: Request) -> set[UUID]:
    """Those who are not independent of the call."""
    return {request.person_id, *people_behind(request.subject_id, request.turn_id)}


def may_decide(person: User, tool: Tool, rule: Rule) -> bool:
    """A rule narrows those who hold the permission. It never adds to them."""
    named = not rule.named or Rule.objects.filter(Q(approvers=person) | Q(groups__user=person), pk=rule.pk).exists()
    return named and can(person, Permission.APPROVE_CALL, tool)


def may_respond(person: User, request: Request, rule: Rule) -> bool:
    if request.kind == RequestKind.APPROVAL:
        barred = is_independent(request, rule) and person.id in _interested(request)
        return not barred and may_decide(person, request.tool, rule)
    return person.id == request.person_id or may_decide(person, request.tool, rule)


def deciders(workspace: Any, tool: Any, rule: Any) -> QuerySet[User]:
    """Everyone who `may_decide`. Each argument is an id, or a reference to an outer query."""
    naming = Rule.objects.filter(pk=rule, named=True)
    named = ~Exists(naming) | Q(pk__in=naming.values("approvers")) | Q(pk__in=naming.values("groups__user"))
    return holders(Permission.APPROVE_CALL, workspace, Tool, tool).filter(named)


def possible_approvers(request: Request, rule: Rule) -> QuerySet[User]:
    barred = _interested(request) if is_independent(request, rule) else ()
    return deciders(request.workspace_id, request.tool_id, rule.pk).exclude(pk__in=barred)


def approvers(request: Request) -> Iterable[User]:
    return [each.person for each in request.decisions.filter(verdict=Verdict.APPROVE).select_related("person")]


def has_quorum(request: Request, tool: Tool, *, independent: bool) -> bool:
    """Would those who approved the request be enough, today, to approve a call of `tool`?"""
    rule = rule_for(tool.workspace_id, tool.id)
    barred = _interested(request) if independent or is_independent(request, rule) else set()
    counted = [person for person in approvers(request) if person.id not in barred and may_decide(person, tool, rule)]
    return len(counted) >= rule.quorum


def satisfies(request: Request | None, tool: Tool, *, independent: bool) -> bool:
    return (
        request is not None
        and request.status == RequestStatus.APPROVED
        and has_quorum(request, tool, independent=independent)
    )
