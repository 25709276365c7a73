"""What people read before they upgrade or revoke: what would change, and for whom."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import QuerySet

from foundation.errors import NotFound
from registry import selectors
from registry.differences import Difference, FieldChange, FileChange
from registry.grants.models import Grant, Mode
from registry.grants.selectors import in_state
from registry.models import Bundle, Descriptor, Instance, Tool
from registry.selectors import SecretState
from registry.services import descriptors, instances
from runtime.calls.models import Call
from runtime.calls.states import OPEN
from workspaces.actors import Actor
from workspaces.models import Permission
from workspaces.permissions import require


@dataclass(frozen=True)
class AffectedCaller:
    subject: str
    name: str
    tools: list[str]


def _callers(tools: QuerySet[Tool]) -> list[AffectedCaller]:
    grants = in_state(Grant.objects.filter(tool__in=tools, subject__suspended_at=None), "in_force")
    held = defaultdict(set)
    for grant in grants.exclude(mode=Mode.DENY).select_related("subject", "tool"):
        held[grant.subject.name, grant.subject.ref].add(grant.tool.name)
    return [AffectedCaller(ref, name, sorted(names)) for (name, ref), names in sorted(held.items())]


@dataclass(frozen=True)
class Changes:
    before: str | None
    after: str
    digest: str
    added: list[str]
    removed: list[str]
    changed: list[FieldChange]
    files: list[FileChange]
    breaking: list[str]
    widened: list[str]
    withheld: list[SecretState]
    """Secrets that the new code won't get until someone sets them, or confirms them for its hosts."""
    callers: list[AffectedCaller]


def changes_of(found: Difference, instance: Instance, tools: QuerySet[Tool]) -> Changes:
    old, new = found.old.bundle, found.new.bundle
    assert new is not None
    states = selectors.secret_states(instance, [found.new.manifest])
    return Changes(
        old.version if old else None,
        new.version or found.new.manifest.version,
        new.digest,
        found.added,
        found.removed,
        found.changed,
        found.files(),
        found.breaking,
        found.widened,
        [state for state in states if state.unconfirmed_hosts or not state.set_at],
        _callers(tools),
    )


def upgrade_preview(instance: Instance, version: str, *, actor: Actor) -> Changes:
    require(actor, Permission.PUBLISH_PACKAGE, instance.package)
    return changes_of(instances.difference(instance, version), instance, selectors.action_tools(instance))


def tool_upgrade_preview(descriptor: Descriptor, *, actor: Actor) -> Changes:
    package = descriptor.bundle.package
    require(actor, Permission.PUBLISH_PACKAGE, package)
    tool = selectors.tools(actor.person).filter(pk=descriptors.tool_of(descriptor).pk)
    if not tool.exists():
        raise NotFound("There is no such named tool.")
    return changes_of(descriptors.difference(descriptor), selectors.default_instance(package), tool)


@dataclass(frozen=True)
class Reach:
    """What revoking a version affects."""

    version: str
    digest: str
    tools: list[str]
    callers: list[AffectedCaller]
    open_calls: int


def reach(bundle: Bundle, *, actor: Actor) -> Reach:
    require(actor, Permission.PUBLISH_PACKAGE, bundle.package)
    tools = selectors.tools(actor.person).filter(descriptor__bundle=bundle)
    open_calls = Call.objects.filter(workspace=bundle.workspace_id, bundle=bundle, status__in=OPEN).count()
    names = sorted(tools.values_list("name", flat=True))
    return Reach(bundle.version, bundle.digest, names, _callers(tools), open_calls)
