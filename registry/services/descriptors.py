"""Named tools, such as `custom_sum_values`: each is a series of descriptors made from published bundles."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from audit.catalogue import registry as events
from foundation.errors import Conflict, Invalid, NotFound
from registry import builtins as built_in
from registry import selectors
from registry.bundles import content_of
from registry.differences import Difference, Offer, compare
from registry.manifest import Action, Manifest
from registry.models import Descriptor, Package, Scope, Tool
from registry.services import rules
from registry.services.publishing import descriptor_of
from workspaces.actors import Actor, record
from workspaces.models import Permission, User

_NAME = re.compile(r"(?!gateway_|pkg_)[A-Za-z][A-Za-z0-9_-]{0,63}")


def _action(manifest: Manifest, action_id: str | None) -> Action:
    public = {action.id: action for action in manifest.actions if not action.private and not action.workflow}
    if action_id is None and len(public) == 1:
        return next(iter(public.values()))
    if action_id is None or action_id not in public:
        choices = ", ".join(list(public)[:20]) or "none"
        raise Invalid(f"action: Name an action that is neither private nor a workflow. This version has: {choices}.")
    return public[action_id]


def _check_terms(name: str, scope: str, builtins: Sequence[str]) -> None:
    if not _NAME.fullmatch(name) or name in built_in.declared():
        raise Invalid("name: Use up to 64 letters, digits, _ and -. Start with a letter, but not gateway_ or pkg_.")
    if scope not in Scope.values:
        raise Invalid('scope: An authored tool is "private" or "workspace". It is never deployment-wide.')
    readable = built_in.read_only()
    if refused := [name for name in builtins if name not in readable]:
        raise Invalid(f"builtins: {refused[0]!a} is not a read-only built-in tool. Those are: {', '.join(readable)}.")


def _check_isolation(manifest: Manifest) -> None:
    declared = [*(f"the secret {item.name}" for item in manifest.secrets), *(f"the host {h}" for h in manifest.hosts)]
    if declared:
        raise Invalid(
            f"An isolated tool has neither secrets nor network, and this bundle declares {', '.join(declared[:10])}. "
            "Remove them, or set isolated to false.",
            code="not_isolated",
        )


def tool_of(descriptor: Descriptor) -> Tool:
    package = descriptor.bundle.package_id
    tool = Tool.objects.filter(name=descriptor.name, instance__package=package, deleted_at=None).first()
    if tool is None:
        raise NotFound("There is no such named tool.")
    return tool


def _check_own(tool: Tool, person: User) -> None:
    if not selectors.tools(person).filter(pk=tool.pk).exists():
        raise Conflict(f'The name "{tool.name}" is taken. Choose another name.')


@transaction.atomic
def publish_descriptor(
    package: Package,
    version: str,
    name: str,
    *,
    actor: Actor,
    action: str | None = None,
    description: str | None = None,
    scope: str = Scope.PRIVATE,
    isolated: bool = True,
    builtins: Sequence[str] | None = None,
    expected: Mapping[str, Any] | None = None,
) -> Descriptor:
    """A tool's first descriptor creates it. A later one waits for `upgrade_tool`.

    `expected` is what the publisher believes of the bundle's `digest`, `input_schema` and `output_schema`.
    """
    person = rules.authorize_package(actor, Permission.PUBLISH_PACKAGE, package)
    bundle = selectors.version(package, version)
    rules.check_not_revoked(bundle)
    manifest = content_of(bundle).manifest
    chosen = _action(manifest, action)
    builtins = list(dict.fromkeys(chosen.builtins if builtins is None else builtins))
    _check_terms(name, scope, builtins)
    if isolated:
        _check_isolation(manifest)
    actual = {"digest": bundle.digest, "input_schema": chosen.input_schema, "output_schema": chosen.output_schema}
    if wrong := [key for key, value in (expected or {}).items() if value != actual[key]]:
        raise Conflict(f"{', '.join(wrong)}: This is not what version {bundle.version} has.", code="mismatch")
    rules.check_second_person(bundle, [person])
    instance = selectors.default_instance(package)
    tool = Tool.objects.filter(workspace=package.workspace, name=name, deleted_at=None).first()
    if tool and tool.instance_id != instance.id:
        raise Conflict(f'The name "{name}" is taken. Choose another name.')
    if tool:
        _check_own(tool, person)
    terms = {"scope": str(scope), "isolated": isolated, "builtins": builtins}
    descriptor = descriptor_of(
        bundle, chosen, person, name=name, description=description or chosen.description, **terms
    )
    descriptor.save(force_insert=True)
    if tool is None:
        instance.tools.create(
            workspace=package.workspace, name=name, mcp_name=name, action=chosen.id, descriptor=descriptor
        )
    data = {
        "descriptor": descriptor.id,
        "tool": name,
        "package": package.id,
        "version": bundle.version,
        "digest": bundle.digest,
        "action": chosen.id,
        "in_use": tool is None,
    }
    record(package.workspace, events.DESCRIPTOR_PUBLISHED, actor=actor, data=data | terms)
    return descriptor


def difference(descriptor: Descriptor) -> Difference:
    """What `upgrade_tool` would change."""
    rules.check_not_revoked(descriptor.bundle)
    current = tool_of(descriptor).descriptor
    assert current is not None
    return compare(Offer.of_descriptor(current), Offer.of_descriptor(descriptor))


@transaction.atomic
def upgrade_tool(descriptor: Descriptor, *, actor: Actor, acknowledge: bool = False) -> Difference:
    """Point a named tool at another of its descriptors, newer or older."""
    person = rules.authorize_package(actor, Permission.PUBLISH_PACKAGE, descriptor.bundle.package)
    descriptor.bundle.refresh_from_db(fields=["revoked_at"])
    tool, bundle = tool_of(descriptor), descriptor.bundle
    _check_own(tool, person)
    found = difference(descriptor)
    if tool.descriptor_id == descriptor.id:
        return found
    rules.check_second_person(bundle, [person])
    found.require_acknowledgement(acknowledge)
    data = {
        "tool": tool.name,
        "before": tool.descriptor_id,
        "after": descriptor.id,
        "version": bundle.version,
        "digest": bundle.digest,
        "author": bundle.created_by.ref,
        "widened": found.widened,
    }
    tool.descriptor, tool.action = descriptor, descriptor.action
    tool.save(update_fields=["descriptor", "action"])
    record(tool.workspace, events.TOOL_UPGRADED, actor=actor, data=data)
    return found
