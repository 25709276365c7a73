"""Creating workspaces."""

from django.contrib.auth.models import Group
from django.db import IntegrityError, transaction
from guardian.shortcuts import assign_perm

from audit.catalogue import people as events
from audit.models import Log
from foundation.errors import Conflict, NotPermitted
from workspaces.actors import Actor, record
from workspaces.models import Role, Workspace, WorkspaceGroup
from workspaces.permissions import ROLE_PERMISSIONS
from workspaces.services.members import enrol


@transaction.atomic
def create_workspace(slug: str, name: str, *, actor: Actor) -> Workspace:
    """Its creator becomes its owner."""
    if actor.person is None or not actor.in_person:
        raise NotPermitted("Only a person can create a workspace.")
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
    enrol(workspace, actor.person, [Role.OWNER], actor=actor)
    return workspace
