"""Every source file and permission of a bundle, for those who publish or approve it."""

import base64
import hashlib
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from foundation.errors import Conflict, NotFound
from registry import bundles, configuration, selectors
from registry.differences import limits_of
from registry.manifest import Action
from registry.models import Bundle, Tool
from registry.selectors import SecretState
from registry.services import instances
from runtime.approvals import selectors as approvals
from runtime.authoring.selectors.changes import Changes, changes_of
from runtime.calls.models import Call
from workspaces.models import User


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
        changes_of(instances.difference_to(instance, bundle), instance, Tool.objects.none()) if differs else None,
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
