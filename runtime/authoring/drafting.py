"""From an upload to a draft. Validating costs a worker's time, so permission is checked before it as well as after."""

from collections.abc import Mapping
from typing import Any

from registry.models import Package, Scope
from registry.services import drafts
from runtime.authoring.building import Validated
from runtime.authoring.validation import validate_upload
from workspaces.actors import Actor
from workspaces.models import Permission, Workspace
from workspaces.permissions import permitted, require


def validate(workspace: Workspace, upload: Mapping[str, Any], *, actor: Actor) -> Validated:
    """For anyone who may create a package, or edit one."""
    if not permitted(actor.person, Permission.EDIT_PACKAGE, Package.objects.filter(workspace=workspace)).exists():
        require(actor, Permission.CREATE_PACKAGE, workspace)
    return _validated(upload, actor)


def _validated(upload: Mapping[str, Any], actor: Actor) -> Validated:
    return validate_upload(upload, in_worker=actor.call_id is not None)


def create(workspace: Workspace, upload: Mapping[str, Any], *, actor: Actor) -> Package:
    require(actor, Permission.CREATE_PACKAGE, workspace)
    valid = _validated(upload, actor)
    scope = upload.get("scope", Scope.WORKSPACE)
    return drafts.create_package(workspace, valid.kind, valid.content, actor=actor, scope=scope)


def update(package: Package, upload: Mapping[str, Any], *, actor: Actor) -> None:
    require(actor, Permission.EDIT_PACKAGE, package)
    valid = _validated(upload, actor)
    drafts.update_package(package, valid.kind, valid.content, actor=actor, replaces=upload.get("replaces"))
