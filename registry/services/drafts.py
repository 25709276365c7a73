"""Creating packages, and changing their drafts."""

from django.db import transaction
from guardian.shortcuts import assign_perm

from audit.catalogue import registry as events
from foundation.errors import Conflict, Invalid
from registry.bundles import digest_of
from registry.manifest import Content
from registry.models import Bundle, BundleFile, Instance, Package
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
def create_package(workspace: Workspace, kind: str, content: Content, *, actor: Actor) -> Package:
    person = authorize(actor, Permission.CREATE_PACKAGE, workspace)
    name = content.manifest.name
    if Instance.objects.filter(workspace=workspace, name=name, deleted_at=None).exists():
        raise Conflict(f'The name "{name}" is taken. Update that package, or choose another name.')
    package = Package.objects.create(workspace=workspace, name=name, kind=kind, created_by=person)
    Instance.objects.create(workspace=workspace, package=package, name=name)
    for codename, _ in Package._meta.permissions:
        assign_perm(codename, person, package)
    bundle = _store_draft(package, content, person)
    data = {"package": package.id, "name": name, "digest": bundle.digest}
    record(workspace, events.PACKAGE_CREATED, actor=actor, data=data)
    return package


@transaction.atomic
def update_package(package: Package, content: Content, *, actor: Actor) -> None:
    person = authorize(actor, Permission.EDIT_PACKAGE, package)
    if content.manifest.name != package.name:
        raise Invalid(f'The manifest is of "{content.manifest.name}", but this package is "{package.name}".')
    before = package.draft.digest if package.draft else None
    after = _store_draft(package, content, person).digest
    if after != before:
        data = {"package": package.id, "name": package.name, "before": before, "after": after}
        record(package.workspace, events.PACKAGE_UPDATED, actor=actor, data=data)
