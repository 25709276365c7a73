"""What the sandbox is given to run one action of a package."""

from typing import Any

from registry.configuration import Configuration
from registry.manifest import Content
from runtime.sandbox.types import Invocation, Limits, Program


def invocation(
    content: Content, digest: str, action_id: str, arguments: bytes, configured: Configuration, **context: Any
) -> Invocation:
    """`context` is the fields of `Invocation` that come from the call rather than from the package."""
    action = content.manifest.action(action_id)
    assert action is not None and action.runtime is not None
    return Invocation(
        Program(action.runtime.kind, digest, content.files, action.runtime.entry),
        action.id,
        arguments,
        limits=Limits(**action.limits),
        hosts=configured.hosts,
        secrets=configured.secrets,
        environment=configured.environment,
        **context,
    )
