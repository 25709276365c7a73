"""Publishing versions, and pointing tools at them."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from typing import Any

from django.db import transaction
from django.utils import timezone

from audit.catalogue import registry as events
from foundation import jsontext
from foundation.errors import Conflict
from registry import names, selectors
from registry.bundles import manifest_of
from registry.differences import Offer
from registry.manifest import Action
from registry.models import Bundle, Descriptor, Instance, Package, Tool
from registry.services import drafts, rules
from workspaces.actors import Actor, record
from workspaces.models import Permission, User, Workspace


@dataclass(frozen=True)
class Publication:
    version: str
    digest: str
    tools: list[str]
    in_use: str | None
    """The version that those tools run, which only an upgrade changes."""


def version_for(bundle: Bundle) -> str:
    """The version that the bundle has or would get, or the reason why it can't be published."""
    rules.check_not_revoked(bundle)
    if bundle.published_at:
        return bundle.version
    taken = set(selectors.published(bundle.package).values_list("version", flat=True))
    version = manifest_of(bundle.id).version or next(str(n) for n in count(len(taken) + 1) if str(n) not in taken)
    if version in taken:
        raise Conflict(f"Version {version} is already published with other content. Give the manifest a new version.")
    return version


@transaction.atomic
def publish(
    package: Package,
    *,
    actor: Actor,
    digest: str | None = None,
    tools: bool = True,
    frozen: Bundle | None = None,
    approvers: Collection[User] = (),
) -> Publication:
    """Publish the draft, or the earlier draft that a call has `frozen` and `approvers` have approved.

    With `tools`, instances that have no version yet get this one. Existing tools always stay as they are.
    """
    person = rules.authorize_package(actor, Permission.PUBLISH_PACKAGE, package)
    drafts.check_digest(package, digest)
    bundle = package.bundles.defer("manifest").get(pk=(frozen or selectors.draft_of(package)).pk)
    version = version_for(bundle)
    waiting = list(package.instances.filter(bundle=None, deleted_at=None)) if tools else []
    if waiting or not bundle.published_at:
        rules.check_second_person(bundle, [person, *approvers])
        if not bundle.published_at:
            _seal(bundle, version, person)
        for instance in waiting:
            point_tools(instance, bundle)
        data = {
            "package": package.id,
            "name": package.name,
            "version": version,
            "digest": bundle.digest,
            "author": bundle.created_by.ref,
            "approvers": [approver.ref for approver in approvers] or None,
            "tools": public_tools(package.name, bundle) if tools else [],
        }
        record(package.workspace, events.PACKAGE_PUBLISHED, actor=actor, data=data)
    in_use = selectors.default_instance(package).bundle
    offered = public_tools(package.name, bundle) if tools else []
    return Publication(version, bundle.digest, offered, in_use.version if in_use else None)


def _seal(bundle: Bundle, version: str, person: User) -> None:
    bundle.version, bundle.published_at, bundle.published_by = version, timezone.now(), person
    bundle.save(update_fields=["version", "published_at", "published_by"])
    Descriptor.objects.bulk_create(descriptor_of(bundle, action, person) for action in manifest_of(bundle.id).actions)


def descriptor_of(bundle: Bundle, action: Action, person: User, **fields: Any) -> Descriptor:
    """Unsaved, with its copies of the digest and the schemas."""
    return Descriptor(
        workspace_id=bundle.workspace_id,
        bundle=bundle,
        digest=bundle.digest,
        action=action.id,
        input_schema=jsontext.dumps(action.input_schema).decode(),
        output_schema="" if action.output_schema is None else jsontext.dumps(action.output_schema).decode(),
        created_by=person,
        **{"description": action.description, **fields},
    )


def public_tools(instance: str, bundle: Bundle | None, addon: str = "") -> list[str]:
    actions = Offer.of_bundle(bundle, addon).actions.values()
    return [names.tool_name(instance, action.id) for action in actions if not action.private]


def point_tools(instance: Instance, bundle: Bundle) -> None:
    """The step that a first publication, a new instance and an upgrade share. It checks no permission."""
    offered = Offer.of_bundle(bundle, instance.addon).actions
    shared = bundle.descriptors.filter(name="").only("action", "bundle").order_by("pk")
    descriptors = {descriptor.action: descriptor for descriptor in shared if descriptor.action in offered}
    existing = list(selectors.action_tools(instance))
    for tool in existing:
        tool.descriptor = descriptors.pop(tool.action, None)
    Tool.objects.bulk_update(existing, ["descriptor"], batch_size=200)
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
