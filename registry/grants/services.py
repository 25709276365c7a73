"""Giving and revoking grants."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from audit.catalogue import EventType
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
from workspaces.actors import Actor, record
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


def _record(kind: EventType, grant: Grant, actor: Actor) -> None:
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
    record(grant.workspace, kind, actor=actor, data=data, details=details)


@transaction.atomic
def grant_tool(subject: Subject, tool: str, *, actor: Actor, **terms: Any) -> Grant:
    """`terms` are those of `terms_on`."""
    revisions.lock(subject.workspace_id)
    wanted = read_terms(subject.workspace, tool, **terms, actor=actor)
    authorize(actor, Permission.GRANT_TOOL, wanted.tool)
    grant = add_grant(subject, wanted, actor=actor)
    changed.send(Grant, subject=subject, tools=[grant.tool], actor=actor)
    return grant


def add_grant(subject: Subject, terms: Terms, *, actor: Actor, declared: bool = False) -> Grant:
    """One step of a change, under the workspace's lock. It checks no permission."""
    assert actor.person is not None
    if Subject.objects.filter(pk=subject.pk).exclude(suspended_at=None).exists():
        raise Conflict(f"This {subject.kind} was suspended, removed or ended.")
    if terms.expires_at and terms.expires_at <= timezone.now():
        raise Invalid("expires_at: This time has passed.")
    if in_state(subject.grants.filter(tool=terms.tool), "in_force").count() >= MAX_GRANTS_PER_TOOL:
        raise Conflict(f"A subject can hold {MAX_GRANTS_PER_TOOL} grants on one tool. Revoke some first.")
    grant = Grant.objects.create(
        workspace=subject.workspace, subject=subject, created_by=actor.person, declared=declared, **vars(terms)
    )
    _record(events.GRANT_CREATED, grant, actor)
    return grant


@transaction.atomic
def revoke_grant(grant: Grant, *, actor: Actor) -> None:
    authorize(actor, Permission.GRANT_TOOL, grant.tool)
    end_grants(Grant.objects.filter(pk=grant.pk), actor=actor)
    changed.send(Grant, subject=grant.subject, tools=[grant.tool], actor=actor)


def end_grants(grants: QuerySet[Grant], *, actor: Actor) -> None:
    """One step of a change, under the workspace's lock. It checks no permission."""
    for grant in grants.filter(revoked_at=None).select_related("subject", "tool", "workspace").order_by("pk"):
        grant.revoked_at = timezone.now()
        grant.save(update_fields=["revoked_at"])
        _record(events.GRANT_REVOKED, grant, actor)


def revoke_all(subject: Subject, actor: Actor, **signal: Any) -> None:
    end_grants(subject.grants.all(), actor=actor)
