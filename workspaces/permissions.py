"""What a person may do. It takes active membership, and superuser status counts for nothing."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.apps import apps
from django.db.models import Model, Q, QuerySet
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase
from guardian.utils import get_group_obj_perms_model, get_user_obj_perms_model

from foundation.errors import NotPermitted
from workspaces import revisions
from workspaces.actors import Actor
from workspaces.models import Owned, Permission, Role, Subject, SubjectKind, User, Workspace, WorkspaceGroup

M = TypeVar("M", bound=Model)

ROLE_PERMISSIONS: dict[Role, frozenset[Permission]] = {
    Role.OWNER: frozenset(Permission),
    # An author also holds every package permission on the packages that they create.
    Role.AUTHOR: frozenset({Permission.CREATE_AGENT, Permission.CREATE_PACKAGE}),
    Role.APPROVER: frozenset({Permission.APPROVE_CALL}),
    Role.REVIEWER: frozenset({Permission.REVIEW_LOG}),
    Role.MEMBER: frozenset({Permission.CREATE_AGENT}),
}
ACTING_ROLES = [role.value for role in Role if role != Role.REVIEWER]


def memberships(person: User | None) -> QuerySet[Subject]:
    return Subject.objects.filter(kind=SubjectKind.USER, person=person, person__is_active=True, suspended_at=None)


def workspaces_of(person: User | None) -> QuerySet[Workspace]:
    return Workspace.objects.filter(pk__in=memberships(person).values("workspace"))


def _tables(model: Any) -> list[tuple[Any, str]]:
    """Where permissions on the model are kept, each with the path from its rows to people."""
    return [(get_user_obj_perms_model(model), "user"), (get_group_obj_perms_model(model), "group__user")]


def _held(person: User, permission: Permission, model: Any, field: str) -> Q:
    held = Q()
    for table, holder in _tables(model):
        rows = table.objects.filter(permission__codename=permission, **{holder: person})
        held |= Q(**{f"{field}__in": rows.values("content_object")})
    return held


def permitted(person: User | None, permission: Permission, objects: QuerySet[M]) -> QuerySet[M]:
    """Those of `objects` on which, or on whose workspace, the person holds the permission."""
    if person is None:
        return objects.none()
    model: Any = objects.model._meta.concrete_model
    workspace = "pk" if model is Workspace else "workspace"
    held = _held(person, permission, Workspace, workspace)
    if model is not Workspace and permission in dict(model._meta.permissions):
        held |= _held(person, permission, model, "pk")
    if permission != Permission.REVIEW_LOG:
        # Someone who is only a reviewer changes nothing, whatever they hold directly or through a group.
        acting = WorkspaceGroup.objects.filter(user=person, label__in=ACTING_ROLES)
        held &= Q(**{f"{workspace}__in": acting.values("workspace")})
    return objects.filter(held, **{f"{workspace}__in": memberships(person).values("workspace")})


def workspaces_where(person: User | None, permission: Permission) -> QuerySet[Workspace]:
    return permitted(person, permission, Workspace.objects.all())


def holders(permission: Permission, workspace: Any, model: type[Owned], key: Any) -> QuerySet[User]:
    """Everyone who `can` act so on one object. Its `workspace` and `key` are ids, or references to an outer query."""
    held = Q()
    for on, target in ((Workspace, workspace), (model, key)):
        for table, holder in _tables(on):
            held |= Q(
                pk__in=table.objects.filter(permission__codename=permission, content_object=target).values(holder)
            )
    acting = WorkspaceGroup.objects.filter(workspace=workspace, label__in=ACTING_ROLES)
    return User.objects.filter(held, pk__in=acting.values("user"), is_active=True)


def can(person: User | None, permission: Permission, target: Workspace | Owned) -> bool:
    return permitted(person, permission, type(target)._default_manager.filter(pk=target.pk)).exists()


def require(actor: Actor, permission: Permission, target: Workspace | Owned) -> User:
    if actor.person is None or not can(actor.person, permission, target):
        raise NotPermitted(f"You need the permission to {permission.label} ({permission.value}).")
    return actor.person


def authorize(actor: Actor, permission: Permission, target: Workspace | Owned) -> User:
    """The first step of a change: take the workspace's lock, check the permission, and reload `target`."""
    revisions.lock(target.pk if isinstance(target, Workspace) else target.workspace_id)
    person = require(actor, permission, target)
    target.refresh_from_db()
    return person


def authorize_for_agent(actor: Actor, agent: Subject) -> User:
    """Like `authorize`, for a change to an agent or a workflow: its owner needs no permission."""
    revisions.lock(agent.workspace_id)
    agent.refresh_from_db()
    if actor.person == agent.person and memberships(actor.person).filter(workspace=agent.workspace_id).exists():
        return agent.person
    return require(actor, Permission.MANAGE_AGENT, agent)


def permission_tables(holder: type[UserObjectPermissionBase | GroupObjectPermissionBase]) -> Iterator[tuple[Any, str]]:
    """Every app's table of permissions for that kind of holder, and the path from its rows to their workspace."""
    for table in apps.get_models():
        if issubclass(table, holder) and not table.objects.is_generic():
            target = next(column.related_model for column in table._meta.fields if column.name == "content_object")
            yield table, "content_object" if target is Workspace else "content_object__workspace"
