"""Creating workspaces, and changing their settings."""

from typing import Any

from django.contrib.auth.models import Group
from django.db import IntegrityError, transaction
from guardian.shortcuts import assign_perm

from audit.catalogue import people as events
from audit.models import Log
from foundation.errors import Conflict
from workspaces.actors import Actor, record
from workspaces.models import Permission, Role, Workspace, WorkspaceGroup
from workspaces.permissions import ROLE_PERMISSIONS, authorize
from workspaces.selectors import has_second_factor
from workspaces.services.members import enrol

SETTINGS = ("name", "independent_approval", "independent_publishing", "require_mfa")


@transaction.atomic
def create_workspace(slug: str, name: str, *, actor: Actor) -> Workspace:
    """Its creator becomes its owner."""
    person = actor.only_a_person("create a workspace")
    try:
        workspace = Workspace.objects.create(slug=slug, name=name, log=Log.objects.create())
    except IntegrityError:
        raise Conflict(f'The slug "{slug}" is taken.') from None
    for role, permissions in ROLE_PERMISSIONS.items():
        group = WorkspaceGroup.objects.create(name=f"{workspace.id}:{role}", workspace=workspace, label=role)
        for permission in permissions:
            assign_perm(permission.value, Group(pk=group.pk), workspace)
    after = {"slug": slug, "name": name}
    record(workspace, events.WORKSPACE_CREATED, actor=actor, data={"workspace": workspace.id}, details={"after": after})
    enrol(workspace, person, [Role.OWNER], actor=actor)
    return workspace


@transaction.atomic
def change_settings(workspace: Workspace, *, actor: Actor, **wanted: Any) -> None:
    """`wanted` holds any of SETTINGS."""
    person = authorize(actor, Permission.MANAGE_WORKSPACE, workspace)
    after = {key: wanted[key] for key in SETTINGS if key in wanted and wanted[key] != getattr(workspace, key)}
    if not after:
        return
    if after.get("require_mfa") and not has_second_factor(person):
        raise Conflict("Set up a second factor for your own account before you require one of everyone.")
    before = {key: getattr(workspace, key) for key in after}
    Workspace.objects.filter(pk=workspace.pk).update(**after)
    workspace.refresh_from_db()
    # The switches are kept for ever. A name may be personal, so it goes where it can be erased.
    details = {"before": before.pop("name"), "after": after.pop("name")} if "name" in after else None
    record(workspace, events.WORKSPACE_CHANGED, actor=actor, data={"before": before, "after": after}, details=details)
