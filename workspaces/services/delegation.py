"""Giving a person or a group one permission, on a whole workspace or on one object in it."""

from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction
from guardian.shortcuts import assign_perm, remove_perm
from guardian.utils import get_group_obj_perms_model, get_user_obj_perms_model

from audit.catalogue import EventType
from audit.catalogue import people as events
from foundation.errors import Invalid
from workspaces import revisions, selectors
from workspaces.actors import Actor, record
from workspaces.models import Owned, Permission, Role, Subject, User, Workspace, WorkspaceGroup
from workspaces.permissions import authorize, require

Holder = User | WorkspaceGroup
Target = Workspace | Owned


def _workspace_of(target: Target) -> Workspace:
    return target if isinstance(target, Workspace) else target.workspace


def _kind_of(target: Target) -> str:
    return target.kind if isinstance(target, Subject) else str(target._meta.model_name)


def record_permission(kind: EventType, holder: Holder, permission: str, target: Target, actor: Actor) -> None:
    data = {"holder": holder.ref, "permission": str(permission), "object": f"{_kind_of(target)}:{target.pk}"}
    record(_workspace_of(target), kind, actor=actor, data=data, details={"name": str(target)})


def _authorize(actor: Actor, holder: Holder, permission: Permission, target: Target) -> None:
    """It takes the permission itself, and either managing members or having created the package or the agent."""
    offered = dict(target._meta.permissions)
    if permission not in offered:
        raise Invalid(f"On this {_kind_of(target)} one can hold: {', '.join(offered)}.")
    revisions.lock(_workspace_of(target).id)
    if isinstance(target, Subject) and target.person == actor.person and permission != Permission.ACT_FOR_SENDERS:
        authorize(actor, Permission.CREATE_AGENT, target)
    elif authorize(actor, permission, target) != getattr(target, "created_by", None):
        require(actor, Permission.MANAGE_MEMBERS, target)
    if isinstance(holder, WorkspaceGroup) and (
        holder.label in Role.values or holder.workspace != _workspace_of(target)
    ):
        raise Invalid("A role's permissions are fixed. Give the permission to a person or a group of this workspace.")


def _for_guardian(holder: Holder) -> Any:
    return holder if isinstance(holder, User) else Group(pk=holder.pk)


def _holds(holder: Holder, permission: Permission, target: Target) -> bool:
    table, key = (
        (get_user_obj_perms_model(target), "user")
        if isinstance(holder, User)
        else (get_group_obj_perms_model(target), "group")
    )
    return table._default_manager.filter(
        content_object=target, permission__codename=permission, **{key: holder.pk}
    ).exists()


@transaction.atomic
def give_permission(holder: Holder, permission: Permission, target: Target, *, actor: Actor) -> None:
    _authorize(actor, holder, permission, target)
    workspace = _workspace_of(target)
    if isinstance(holder, User):
        roles = selectors.roles(workspace, holder)
        if not roles:
            raise Invalid("Only members of the workspace can hold its permissions.")
        if roles == [Role.REVIEWER] and permission != Permission.REVIEW_LOG:
            raise Invalid(f"{holder} is only a reviewer, and reviewers are read-only. Give them another role first.")
    if not _holds(holder, permission, target):
        assign_perm(permission.value, _for_guardian(holder), target)
        revisions.advance(workspace.id)
        record_permission(events.PERMISSION_GIVEN, holder, permission, target, actor)


@transaction.atomic
def take_permission(holder: Holder, permission: Permission, target: Target, *, actor: Actor) -> None:
    _authorize(actor, holder, permission, target)
    if _holds(holder, permission, target):
        remove_perm(permission.value, _for_guardian(holder), target)
        revisions.advance(_workspace_of(target).id)
        record_permission(events.PERMISSION_REVOKED, holder, permission, target, actor)
