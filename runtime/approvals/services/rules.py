"""Setting and removing approval rules."""

from collections.abc import Collection
from typing import Any

from django.db import transaction

from audit.catalogue import approvals as events
from foundation.errors import Invalid
from registry.models import Tool
from runtime.approvals.models import DEFAULT_WAIT_SECONDS, Rule
from workspaces.actors import Actor, record
from workspaces.models import Permission, User, Workspace, WorkspaceGroup
from workspaces.permissions import authorize, can

MAX_QUORUM = 10
MAX_WAIT_SECONDS = 30 * 24 * 3600


def _described(rule: Rule) -> dict[str, Any]:
    return {
        "approvers": sorted(person.ref for person in rule.approvers.all()),
        "groups": sorted(group.pk for group in rule.groups.all()),
        "quorum": rule.quorum,
        "independent": rule.independent,
        "expires_after_seconds": rule.expires_after_seconds,
    }


def _record(rule: Rule, actor: Actor, **change: Any) -> None:
    data = {"rule": rule.id, "tool": rule.tool and rule.tool.name, **change}
    record(rule.workspace, events.RULE_CHANGED, actor=actor, data=data)


@transaction.atomic
def set_rule(
    workspace: Workspace,
    tool: Tool | None,
    *,
    actor: Actor,
    approvers: Collection[User] = (),
    groups: Collection[WorkspaceGroup] = (),
    quorum: int = 1,
    independent: bool = False,
    expires_after_seconds: int = DEFAULT_WAIT_SECONDS,
) -> Rule:
    """Replaces the tool's rule, if it has one."""
    authorize(actor, Permission.MANAGE_WORKSPACE, workspace)
    if not 1 <= quorum <= MAX_QUORUM:
        raise Invalid(f"quorum: Give a number from 1 to {MAX_QUORUM}.")
    if not 1 <= expires_after_seconds <= MAX_WAIT_SECONDS:
        raise Invalid(f"expires_after_seconds: Give a number from 1 to {MAX_WAIT_SECONDS}.")
    for person in approvers:
        if not can(person, Permission.APPROVE_CALL, tool or workspace):
            raise Invalid(
                f"approvers: {person} may not approve these calls. Give them the role or the permission first."
            )
    if approvers and not groups and quorum > len(set(approvers)):
        raise Invalid(f"quorum: It is more than the {len(set(approvers))} approvers named.")
    rule, created = Rule.objects.get_or_create(workspace=workspace, tool=tool)
    before = None if created else _described(rule)
    rule.named, rule.quorum, rule.independent = bool(approvers or groups), quorum, independent
    rule.expires_after_seconds = expires_after_seconds
    rule.save()
    rule.approvers.set(approvers)
    rule.groups.set(groups)
    _record(rule, actor, before=before, after=_described(rule))
    return rule


@transaction.atomic
def remove_rule(rule: Rule, *, actor: Actor) -> None:
    authorize(actor, Permission.MANAGE_WORKSPACE, rule)
    _record(rule, actor, before=_described(rule))
    rule.delete()
