"""Checks that several changes to the registry share."""

from collections.abc import Collection

from foundation.errors import Conflict, NotFound, NotPermitted
from registry.models import Bundle, Instance, Package
from workspaces.actors import Actor
from workspaces.models import Permission, User, Workspace
from workspaces.permissions import authorize


def authorize_package(actor: Actor, permission: Permission, package: Package) -> User:
    """`authorize`, for a package that may have been deleted since it was looked up."""
    person = authorize(actor, permission, package)
    if package.deleted_at:
        raise NotFound("There is no such package.")
    return person


def authorize_instance(actor: Actor, permission: Permission, instance: Instance) -> User:
    """An instance's permissions are its package's."""
    package = instance.package
    person = authorize_package(actor, permission, package)
    instance.refresh_from_db()
    instance.package = package
    if instance.deleted_at:
        raise NotFound("There is no such instance.")
    return person


def check_name_free(workspace: Workspace, name: str) -> None:
    if Instance.objects.filter(workspace=workspace, name=name, deleted_at=None).exists():
        raise Conflict(f'The name "{name}" is taken by a package or an instance. Update that, or choose another name.')


def check_not_revoked(bundle: Bundle) -> None:
    if bundle.revoked_at:
        raise Conflict(f"This is version {bundle.version} of {bundle.package.name}, which was revoked.", code="revoked")


def check_second_person(bundle: Bundle, people: Collection[User]) -> None:
    """Where the workspace asks for it, one of the people who put code to use must not be its author."""
    independent = Workspace.objects.filter(pk=bundle.workspace_id, independent_publishing=True).exists()
    if independent and all(person.id == bundle.created_by_id for person in people):
        raise NotPermitted(
            "This workspace needs a second person to publish and upgrade, and you are the author of this code.",
            code="second_person_required",
        )
