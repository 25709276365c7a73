"""The names by which people speak of a permission's holder and of its object."""

from typing import Any

from django.db import transaction

from foundation.errors import Invalid, NotFound
from registry.grants.models import Holding
from registry.grants.services import find_visible_tool
from registry.models import Package, Tool
from registry.selectors import package as find_package
from workspaces import selectors
from workspaces.actors import Actor
from workspaces.models import Permission, Subject, User, Workspace, WorkspaceGroup
from workspaces.services import delegation

_MODELS: dict[str, Any] = {"workspace": Workspace, "package": Package, "tool": Tool}


def find_holder(workspace: Workspace, ref: str) -> delegation.Holder:
    kind, _, text = ref.partition(":")
    if kind == "user":
        return selectors.member(workspace, ref).person
    if kind != "group":
        raise Invalid("holder: Write user:ID, user:EMAIL, group:ID or group:NAME.")
    groups = WorkspaceGroup.objects.filter(workspace=workspace)
    by_id = groups.filter(pk=text).first() if text.isascii() and text.isdigit() and len(text) < 10 else None
    group = by_id or groups.filter(label=text).first()
    if group is None:
        raise NotFound("There is no such group.")
    return group


def find_object(workspace: Workspace, ref: str, actor: Actor) -> delegation.Target:
    kind, _, text = ref.partition(":")
    match kind:
        case "workspace" if text in ("", workspace.slug):
            return workspace
        case "package":
            return find_package(actor.person, workspace.id, text)
        case "tool":
            return find_visible_tool(workspace, text, actor)
        case "agent" | "workflow":
            return selectors.subject(workspace, ref)
    raise Invalid("object: Write workspace, package:NAME, tool:NAME, agent:ID or workflow:ID.")


def object_ref(holding: Holding) -> str:
    """As `find_object` reads it."""
    if holding.object_kind == "workspace":
        return "workspace"
    return f"{holding.object_kind}:{holding.object_name if holding.object_kind in _MODELS else holding.object_id}"


@transaction.atomic
def give(workspace: Workspace, holder: str, permission: str, object: str, *, actor: Actor) -> Holding:
    who, target = find_holder(workspace, holder), find_object(workspace, object, actor)
    delegation.give_permission(who, Permission(permission), target, actor=actor)
    key = {"person" if isinstance(who, User) else "group": who}
    return Holding.objects.get(permission=permission, object_id=target.pk, **key)


def take(holding: Holding, *, actor: Actor) -> None:
    target = _MODELS.get(holding.object_kind, Subject).objects.get(pk=holding.object_id)
    delegation.take_permission(holding.holder, Permission(holding.permission), target, actor=actor)
