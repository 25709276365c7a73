"""What people read before they decide: an upgrade's preview, a revocation's reach, a proposal, a test's outcome."""

import base64
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from foundation import jsontext
from foundation.errors import Conflict, NotFound
from registry import bundles, configuration, selectors
from registry.differences import Difference, FieldChange, FileChange, limits_of
from registry.grants.models import Grant, Mode
from registry.manifest import Action
from registry.models import Bundle, Descriptor, Instance, Tool
from registry.names import PACKAGE_PREFIX
from registry.selectors import SecretState
from registry.services import descriptors, instances
from runtime.approvals import selectors as approvals
from runtime.authoring.models import DraftTest
from runtime.calls.models import Call
from runtime.calls.reports import Report
from runtime.calls.states import OPEN
from runtime.sandbox.types import Usage
from workspaces.actors import Actor
from workspaces.models import Permission, User
from workspaces.permissions import require, workspaces_of


@dataclass(frozen=True)
class AffectedCaller:
    subject: str
    name: str
    tools: list[str]


def _callers(tools: QuerySet[Tool]) -> list[AffectedCaller]:
    in_force = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    grants = Grant.objects.filter(in_force, tool__in=tools, revoked_at=None, subject__suspended_at=None)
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


def _changes(found: Difference, instance: Instance, tools: QuerySet[Tool]) -> Changes:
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


def _own_tools(instance: Instance) -> QuerySet[Tool]:
    return instance.tools.filter(deleted_at=None, name__startswith=PACKAGE_PREFIX)


def upgrade_preview(instance: Instance, version: str, *, actor: Actor) -> Changes:
    require(actor, Permission.PUBLISH_PACKAGE, instance.package)
    return _changes(instances.difference(instance, version), instance, _own_tools(instance))


def tool_upgrade_preview(descriptor: Descriptor, *, actor: Actor) -> Changes:
    package = descriptor.bundle.package
    require(actor, Permission.PUBLISH_PACKAGE, package)
    tool = selectors.tools(actor.person).filter(pk=descriptors.tool_of(descriptor).pk)
    if not tool.exists():
        raise NotFound("There is no such named tool.")
    return _changes(descriptors.difference(descriptor), selectors.default_instance(package), tool)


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


@dataclass(frozen=True)
class SourceFile:
    path: str
    size: int
    sha256: str
    encoding: str
    content: str

    @classmethod
    def of(cls, path: str, data: bytes) -> "SourceFile":
        text = bundles.text_of(data)
        encoded = ("base64", base64.b64encode(data).decode()) if text is None else ("utf-8", text)
        return cls(path, len(data), hashlib.sha256(data).hexdigest(), *encoded)


@dataclass(frozen=True)
class ProposedAction:
    id: str
    description: str
    read_only: bool
    private: bool
    owner_only: bool
    approval: str | None
    builtins: list[str]
    limits: dict[str, int]
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None

    @classmethod
    def of(cls, action: Action) -> "ProposedAction":
        copied = action.model_dump(mode="json", include=set(cls.__dataclass_fields__))
        copied["limits"] = limits_of(action)
        return cls(**copied)


@dataclass(frozen=True)
class Proposal:
    """Every source file and permission of one bundle. The files were checked against `digest`."""

    package: str
    version: str
    digest: str
    author: str
    hosts: list[str]
    hosts_from_secrets: bool
    secrets: list[SecretState]
    actions: list[ProposedAction]
    files: list[SourceFile]
    changes: Changes | None
    """From the version in use, if there is another."""


def describe(bundle: Bundle) -> Proposal:
    """It checks no permission, and so names no callers."""
    content = bundles.content_of(bundle)
    manifest = content.manifest
    instance = bundle.package.instances.filter(name=bundle.package.name).earliest("created_at")
    differs = instance.bundle_id not in (None, bundle.id)
    return Proposal(
        bundle.package.name,
        bundle.version or manifest.version,
        bundle.digest,
        bundle.created_by.email,
        list(configuration.reachable(manifest, instance.secrets.defer("ciphertext"))),
        manifest.hosts_from_secrets,
        selectors.secret_states(instance, [manifest]),
        [ProposedAction.of(action) for action in manifest.actions],
        [SourceFile.of(path, data) for path, data in content.files.items()],
        _changes(instances.difference_to(instance, bundle), instance, Tool.objects.none()) if differs else None,
    )


def proposal(person: User | None, approval_id: UUID) -> Proposal:
    """The code that a management tool's call froze, for someone who may see its approval."""
    request = approvals.requests(person).filter(pk=approval_id, tool__instance=None).first()
    call = Call.objects.filter(pk=request.about).first() if request else None
    if request is None or call is None or call.bundle is None:
        raise NotFound("There is no such proposal.")
    if request.digest not in ("", call.bundle.digest):
        raise Conflict("The stored code is not what this approval is about.", code="unavailable")
    return describe(call.bundle)


def draft_tests(person: User | None) -> QuerySet[DraftTest]:
    """A test's result may hold anything that its secrets reach, so it is shown only to whoever ran it."""
    return DraftTest.objects.filter(person=person, workspace__in=workspaces_of(person))


def report_of(test_id: UUID, among: QuerySet[DraftTest]) -> Report:
    """A test, in the shape of a call."""
    test = among.filter(pk=test_id).values(
        "status",
        "action",
        package=F("bundle__package__name"),
        digest=F("bundle__digest"),
        line=F("outcome_event__line"),
        outcome=F("outcome_event__payload__content"),
    )
    found = test.first()
    if found is None:
        raise NotFound("There is no such test.")
    usage = Usage(**jsontext.loads(found["line"].encode())["data"]["usage"]) if found["line"] else None
    tool = f"{PACKAGE_PREFIX}{found['package']}:{found['action']}"
    return Report(str(test_id), found["status"], tool, "", found["digest"], (found["outcome"] or "").encode(), usage)
