"""Publishing versions, and pointing tools at them."""

from django.db import transaction
from django.utils import timezone

from audit.catalogue import registry as events
from foundation import jsontext
from foundation.errors import Conflict
from registry import names
from registry.bundles import manifest_of
from registry.models import Bundle, Descriptor, Instance, Package, Tool
from workspaces.actors import Actor, record
from workspaces.models import Permission, Workspace
from workspaces.permissions import authorize


@transaction.atomic
def publish(package: Package, *, actor: Actor) -> Bundle:
    """Publish the draft. Instances with no version yet get this one; existing tools stay as they are."""
    person = authorize(actor, Permission.PUBLISH_PACKAGE, package)
    bundle = package.draft
    assert bundle is not None
    if bundle.revoked_at:
        raise Conflict(f"This content is version {bundle.version}, which was revoked.", code="revoked")
    if bundle.published_at:
        return bundle
    manifest = manifest_of(bundle.id)
    published = package.bundles.exclude(version="")
    version = manifest.version or str(published.count() + 1)
    if published.filter(version=version).exists():
        raise Conflict(f"Version {version} is already published with other content. Give the manifest a new version.")
    bundle.version, bundle.published_at, bundle.published_by = version, timezone.now(), person
    bundle.save(update_fields=["version", "published_at", "published_by"])
    Descriptor.objects.bulk_create(
        Descriptor(
            workspace_id=package.workspace_id,
            bundle=bundle,
            action=action.id,
            description=action.description,
            input_schema=jsontext.dumps(action.input_schema).decode(),
            output_schema="" if action.output_schema is None else jsontext.dumps(action.output_schema).decode(),
            created_by=person,
        )
        for action in manifest.actions
    )
    for instance in package.instances.filter(bundle=None, deleted_at=None):
        point_tools(instance, bundle)
    data = {
        "package": package.id,
        "name": package.name,
        "version": version,
        "digest": bundle.digest,
        "author": bundle.created_by.ref,
        "tools": public_tools(bundle),
    }
    record(package.workspace, events.PACKAGE_PUBLISHED, actor=actor, data=data)
    return bundle


def public_tools(bundle: Bundle) -> list[str]:
    manifest = manifest_of(bundle.id)
    return [names.tool_name(manifest.name, action.id) for action in manifest.actions if not action.private]


def point_tools(instance: Instance, bundle: Bundle) -> None:
    """The step that a first publication and an upgrade share. It checks no permission."""
    descriptors = {descriptor.action: descriptor for descriptor in bundle.descriptors.all()}
    existing = list(instance.tools.filter(deleted_at=None))
    for tool in existing:
        tool.descriptor = descriptors.pop(tool.action, None)
    Tool.objects.bulk_update(existing, ["descriptor"])
    in_workspace = Tool.objects.filter(workspace_id=instance.workspace_id, deleted_at=None)
    taken = set(in_workspace.values_list("mcp_name", flat=True))
    added = []
    for action, descriptor in descriptors.items():
        mcp_name = names.mcp_name(instance.name, action, taken)
        taken.add(mcp_name)
        added.append(
            Tool(
                workspace_id=instance.workspace_id,
                name=names.tool_name(instance.name, action),
                mcp_name=mcp_name,
                instance=instance,
                action=action,
                descriptor=descriptor,
            )
        )
    Tool.objects.bulk_create(added)
    instance.bundle = bundle
    instance.save(update_fields=["bundle"])


def builtin_tool(workspace: Workspace, name: str) -> Tool:
    """A built-in tool gets its row in a workspace when something first has to point to it."""
    return Tool.objects.get_or_create(workspace=workspace, name=name, mcp_name=name, action=name, instance=None)[0]
