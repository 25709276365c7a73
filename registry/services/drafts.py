"""Creating packages, and changing their drafts."""

from django.db import transaction
from guardian.shortcuts import assign_perm

from audit.catalogue import registry as events
from foundation.errors import Conflict, Invalid
from registry.digests import digest_of
from registry.manifest import Content
from registry.models import Bundle, BundleFile, Instance, Package, Scope
from registry.selectors import draft_of
from registry.services.rules import authorize_package, check_name_free
from workspaces.actors import Actor, record
from workspaces.models import Permission, User, Workspace
from workspaces.permissions import authorize


def _store_draft(package: Package, content: Content, person: User) -> Bundle:
    manifest = content.manifest.to_json()
    bundle, created = package.bundles.get_or_create(
        digest=digest_of(manifest, content.files),
        defaults={"workspace": package.workspace, "manifest": manifest, "created_by": person},
    )
    if created:
        BundleFile.objects.bulk_create(
            BundleFile(bundle=bundle, path=path, content=data) for path, data in content.files.items()
        )
    package.draft = bundle
    package.save(update_fields=["draft"])
    return bundle


@transaction.atomic
def create_package(
    workspace: Workspace, kind: str, content: Content, *, actor: Actor, scope: str = Scope.WORKSPACE
) -> Package:
    person = authorize(actor, Permission.CREATE_PACKAGE, workspace)
    name = content.manifest.name
    check_name_free(workspace, name)
    package = Package.objects.create(workspace=workspace, name=name, kind=kind, scope=scope, created_by=person)
    Instance.objects.create(workspace=workspace, package=package, name=name)
    for codename, _ in Package._meta.permissions:
        assign_perm(codename, person, package)
    bundle = _store_draft(package, content, person)
    data = {"package": package.id, "name": name, "digest": bundle.digest, "kind": kind, "scope": str(scope)}
    record(workspace, events.PACKAGE_CREATED, actor=actor, data=data)
    return package


def check_digest(package: Package, digest: str | None) -> None:
    """For someone who says which draft they looked at."""
    if digest and digest != draft_of(package).digest:
        raise Conflict("The draft has changed since you read it. Read it again.", code="draft_changed")


@transaction.atomic
def update_package(package: Package, kind: str, content: Content, *, actor: Actor, replaces: str | None = None) -> None:
    """With `replaces`, a digest, another person's edit in the meantime is not overwritten."""
    person = authorize_package(actor, Permission.EDIT_PACKAGE, package)
    check_digest(package, replaces)
    if content.manifest.name != package.name:
        raise Invalid(f'The manifest is of "{content.manifest.name}", but this package is "{package.name}".')
    if kind != package.kind:
        raise Invalid(f'A package keeps its kind. This one is "{package.kind}", and the upload is "{kind}".')
    before = draft_of(package).digest
    after = _store_draft(package, content, person).digest
    if after != before:
        data = {"package": package.id, "name": package.name, "before": before, "after": after}
        record(package.workspace, events.PACKAGE_UPDATED, actor=actor, data=data)


@transaction.atomic
def set_scope(package: Package, scope: str, *, actor: Actor) -> None:
    authorize_package(actor, Permission.PUBLISH_PACKAGE, package)
    if scope != package.scope:
        data = {"package": package.id, "name": package.name, "before": package.scope, "after": str(scope)}
        package.scope = scope
        package.save(update_fields=["scope"])
        record(package.workspace, events.PACKAGE_SCOPED, actor=actor, data=data)
