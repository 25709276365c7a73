"""Giving and revoking grants."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from audit.catalogue import grants as events
from foundation.errors import Invalid, NotFound
from registry import builtins, implementations, selectors
from registry.grants import policy
from registry.grants.models import Grant
from registry.services.publishing import builtin_tool
from workspaces import revisions
from workspaces.actors import Actor, record
from workspaces.models import Permission, Subject
from workspaces.permissions import authorize


def _described(grant: Grant) -> dict[str, Any]:
    return {
        "grant": grant.id,
        "subject": grant.subject.ref,
        "tool": grant.tool.name,
        "mode": str(grant.mode),
        "expires_at": grant.expires_at,
    }


@transaction.atomic
def grant_tool(
    subject: Subject, tool: str, *, actor: Actor, mode: str | None = None, expires_at: datetime | None = None
) -> Grant:
    workspace = subject.workspace
    revisions.lock(workspace.id)
    is_builtin = tool in builtins.declared()
    row = builtin_tool(workspace, tool) if is_builtin else selectors.find_tool(workspace.id, workspace.slug, tool)
    if row is None:
        raise NotFound("There is no such tool. Is its package published?")
    person = authorize(actor, Permission.GRANT_TOOL, row)
    implementation = implementations.current(row)
    if implementation.action.private:
        raise Invalid(f"{row.name} is private: it runs only under the grant of a call that leads to it.")
    if expires_at and expires_at <= timezone.now():
        raise Invalid("expires_at: This time has passed.")
    grant = Grant.objects.create(
        workspace=workspace,
        subject=subject,
        tool=row,
        mode=mode or policy.default_mode(implementation),
        expires_at=expires_at,
        created_by=person,
    )
    record(workspace, events.GRANT_CREATED, actor=actor, data=_described(grant))
    return grant


@transaction.atomic
def revoke_grant(grant: Grant, *, actor: Actor) -> None:
    authorize(actor, Permission.GRANT_TOOL, grant.tool)
    grant.refresh_from_db()
    if grant.revoked_at:
        return
    grant.revoked_at = timezone.now()
    grant.save(update_fields=["revoked_at"])
    record(grant.workspace, events.GRANT_REVOKED, actor=actor, data=_described(grant))
