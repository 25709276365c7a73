"""What a tool's name stands for, as a value that holds for one revision of its workspace."""

from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from foundation.errors import Conflict
from registry import builtins, bundles
from registry.manifest import Action
from registry.models import Bundle, Descriptor, Scope, Tool
from registry.schemas import Schema
from runtime.sandbox import runner
from runtime.sandbox.types import RUNTIME_VERSION


@dataclass(frozen=True)
class Implementation:
    tool_id: UUID
    name: str
    mcp_name: str
    action: Action
    instance_id: UUID | None = None
    descriptor_id: UUID | None = None
    bundle_id: UUID | None = None
    version: str = ""
    digest: str = ""
    private_to: UUID | None = None
    """The only person on whose behalf it may be called."""
    confined: bool = False
    """It has neither network nor secrets."""
    blocked: tuple[str, str] | None = None
    """Why it can't be used: `revoked` or `unavailable`, and a message."""

    @cached_property
    def input_schema(self) -> Schema:
        return Schema(self.action.input_schema)

    @cached_property
    def output_schema(self) -> Schema | None:
        return None if self.action.output_schema is None else Schema(self.action.output_schema)

    def check_usable(self) -> None:
        if self.blocked:
            raise Conflict(self.blocked[1], code=self.blocked[0])


def current(tool: Tool) -> Implementation:
    return pinned(tool, tool.descriptor)


def pinned(tool: Tool, descriptor: Descriptor | None) -> Implementation:
    """The tool as one descriptor has it, whichever it points to now."""
    if descriptor is None:
        builtin = None if tool.instance_id else builtins.declared().get(tool.name)
        if builtin:
            return Implementation(tool.id, tool.name, tool.mcp_name, builtin)
        missing = ("unavailable", f"The version in use has no action {tool.action}.")
        return Implementation(
            tool.id, tool.name, tool.mcp_name, Action(id=tool.action, input_schema={}), blocked=missing
        )
    bundle = descriptor.bundle
    manifest = bundles.manifest_of(bundle.id)
    action = described_action(descriptor)
    return Implementation(
        tool.id,
        tool.name,
        tool.mcp_name,
        action,
        instance_id=tool.instance_id,
        descriptor_id=descriptor.id,
        bundle_id=bundle.id,
        version=bundle.version,
        digest=descriptor.digest,
        private_to=descriptor.created_by_id if descriptor.scope == Scope.PRIVATE else None,
        confined=not manifest.hosts and not manifest.secrets,
        blocked=_blocked(tool, bundle, action),
    )


def described_action(descriptor: Descriptor) -> Action:
    """The bundle's action, with what a named tool's descriptor says in its place."""
    action = bundles.manifest_of(descriptor.bundle_id).action(descriptor.action)
    assert action is not None
    if not descriptor.name:
        return action
    return action.model_copy(
        update={"description": descriptor.description, "builtins": tuple(descriptor.builtins or ())}
    )


def _blocked(tool: Tool, bundle: Bundle, action: Action) -> tuple[str, str] | None:
    if bundle.revoked_at:
        return "revoked", f"Version {bundle.version} of {bundle.package.name} was revoked."
    if tool.deleted_at or bundle.package.deleted_at:
        return "unavailable", f"{tool.name} was deleted."
    if bundle.package.disabled_at:
        return "unavailable", f"The package {bundle.package.name} is disabled."
    if action.runtime and action.runtime.version != RUNTIME_VERSION:
        return "unavailable", f"{tool.name} needs runtime {action.runtime.version}, and this is {RUNTIME_VERSION}."
    if action.runtime and (reason := runner.unavailable(action.runtime.kind)):
        return "unavailable", reason
    return None
