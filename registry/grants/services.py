"""Giving and revoking grants."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from audit.catalogue import grants as events
from foundation.errors import Conflict, Invalid, NotFound
from registry import builtins, implementations, selectors
from registry.grants import conditions, policy, scopes
from registry.grants.models import Grant, Mode
from registry.grants.selectors import in_state
from registry.grants.terms import Terms
from registry.models import Tool
from registry.services.publishing import builtin_tool
from workspaces import revisions
from workspaces.actors import Actor, record_all
from workspaces.models import Permission, Subject, Workspace
from workspaces.permissions import authorize

MAX_GRANTS_PER_TOOL = 50
_NO_TOOL = "There is no such tool. Is its package published?"

changed = Signal()
"""Sent with `subject`, `tools` and `actor`, inside the transaction, once all of a change to its grants is made."""


def find_tool(workspace: Workspace, spelling: str) -> Tool:
    if spelling in builtins.declared():
        return builtin_tool(workspace, spelling)
    row = selectors.find_tool(workspace.id, workspace.slug, spelling)
    if row is None:
        raise NotFound(_NO_TOOL)
    return row


def find_visible_tool(workspace: Workspace, spelling: str, actor: Actor) -> Tool:
    """One that is hidden from the actor looks missing."""
    row = find_tool(workspace, spelling)
    if not selectors.tools(actor.person).filter(pk=row.pk).exists():
        raise NotFound(_NO_TOOL)
    return row


def read_terms(workspace: Workspace, tool: str, *, actor: Actor, **terms: Any) -> Terms:
    return terms_on(find_visible_tool(workspace, tool, actor), **terms)


def terms_on(
    row: Tool,
    *,
    mode: str | None = None,
    scope: Mapping[str, Any] | None = None,
    condition: str | None = None,
    expires_at: datetime | None = None,
    independent: bool = False,
) -> Terms:
    implementation = implementations.current(row)
    action = implementation.action
    if action.private:
        raise Invalid(f"{row.name} is private: it runs only under the grant of a call that leads to it.")
    if condition:
        conditions.check(condition, action.input_schema)
    stored = scopes.checked(scope or {}, action.scope_fields)
    mode = mode or (Mode.ASK if independent else policy.default_mode(implementation))
    if independent and mode != Mode.ASK:
        raise Invalid("independent: Only a grant that asks can demand an independent approver.")
    return Terms(row, mode, stored, condition or "", expires_at, independent)


def _described(grant: Grant) -> dict[str, Any]:
    """As the fields of an event."""
    details = {key: value for key, value in (("scope", grant.scope), ("condition", grant.condition)) if value}
    data = {
        "grant": grant.id,
        "subject": grant.subject.ref,
        "tool": grant.tool.name,
        "mode": str(grant.mode),
        "expires_at": grant.expires_at,
        "conditional": bool(details),
        "independent": grant.independent,
    }
    return {"data": data, "details": details}


@transaction.atomic
def grant_tool(subject: Subject, tool: str, *, actor: Actor, **terms: Any) -> Grant:
    """`terms` are those of `terms_on`."""
    revisions.lock(subject.workspace_id)
    wanted = read_terms(subject.workspace, tool, **terms, actor=actor)
    authorize(actor, Permission.GRANT_TOOL, wanted.tool)
    [grant] = add_grants(subject, [wanted], actor=actor)
    changed.send(Grant, subject=subject, tools=[grant.tool], actor=actor)
    return grant


def add_grants(subject: Subject, wanted: Collection[Terms], *, actor: Actor, declared: bool = False) -> list[Grant]:
    """One step of a change, under the workspace's lock. It checks no permission."""
    assert actor.person is not None
    if wanted and Subject.objects.filter(pk=subject.pk).exclude(suspended_at=None).exists():
        raise Conflict(f"This {subject.kind} was suspended, removed or ended.")
    in_force = in_state(subject.grants.filter(tool__in=[terms.tool for terms in wanted]), "in_force")
    held = Counter(in_force.values_list("tool", flat=True))
    for terms in wanted:
        if terms.expires_at and terms.expires_at <= timezone.now():
            raise Invalid(f"expires_at: This time has passed, for {terms.tool.name}.")
        held[terms.tool.pk] += 1
        if held[terms.tool.pk] > MAX_GRANTS_PER_TOOL:
            raise Conflict(f"A subject can hold {MAX_GRANTS_PER_TOOL} grants on {terms.tool.name}. Revoke some first.")
    common = {"workspace": subject.workspace, "subject": subject, "created_by": actor.person, "declared": declared}
    grants = Grant.objects.bulk_create(Grant(**common, **vars(terms)) for terms in wanted)
    record_all(subject.workspace, events.GRANT_CREATED, map(_described, grants), actor=actor)
    return grants


@transaction.atomic
def revoke_grant(grant: Grant, *, actor: Actor) -> None:
    authorize(actor, Permission.GRANT_TOOL, grant.tool)
    end_grants(Grant.objects.filter(pk=grant.pk), actor=actor)
    changed.send(Grant, subject=grant.subject, tools=[grant.tool], actor=actor)


def end_grants(grants: QuerySet[Grant], *, actor: Actor) -> None:
    """One step of a change, under the workspace's lock. It checks no permission."""
    ending = list(grants.filter(revoked_at=None).select_related("subject", "tool").order_by("pk"))
    if ending:
        Grant.objects.filter(pk__in=[grant.pk for grant in ending]).update(revoked_at=timezone.now())
        record_all(ending[0].workspace, events.GRANT_REVOKED, map(_described, ending), actor=actor)


def revoke_all(subject: Subject, actor: Actor, **signal: Any) -> None:
    end_grants(subject.grants.all(), actor=actor)
