"""Running one action of a bundle in the sandbox, for a claimed call."""

from collections.abc import Callable
from functools import lru_cache
from uuid import UUID

from foundation.database import borrowed, persistently
from foundation.errors import Conflict
from registry import bundles
from registry.configuration import Configuration, configuration
from registry.invocations import invocation
from runtime.calls.executors import Work
from runtime.calls.nested import Bridge
from runtime.sandbox import runner
from runtime.sandbox.types import ErrorCode, Failure, Outcome


@lru_cache(maxsize=10_000)
def _configuration(instance_id: UUID, bundle_id: UUID, digest: str, revision: int) -> Configuration:
    """`revision` is part of the key, so that a changed secret is seen by the next claim."""
    with borrowed():
        return configuration(instance_id, bundles.verified_content(bundle_id, digest).manifest)


def run(work: Work, may_use_secrets: Callable[[], None] | None = None) -> Outcome:
    """Run `work.tool.action`, from the bundle and under the instance that `work.tool` names.

    `may_use_secrets` can refuse. It is asked after the values are read, so none can be set behind its back.
    """
    tool = work.tool
    assert tool.instance_id and tool.bundle_id
    key = (tool.instance_id, tool.bundle_id, tool.digest, work.revision)
    try:
        configured = persistently(lambda: _configuration(*key))
        content = persistently(lambda: bundles.verified_content(key[1], tool.digest))
    except Conflict as mismatch:
        return Outcome(failure=Failure(ErrorCode.UNAVAILABLE, mismatch.message))
    if may_use_secrets:
        borrowed()(may_use_secrets)()
    bridge = Bridge(work) if tool.action.builtins else None
    outcome = runner.run(
        invocation(
            content,
            tool.digest,
            tool.action.id,
            work.arguments.text,
            configured,
            workspace_id=str(work.workspace_id),
            workspace_slug=work.workspace_slug,
            call_id=work.call_id,
            hidden=work.arguments.hidden,
            stop=work.stop,
            call_builtin=bridge and bridge.call,
        )
    )
    return bridge.without_nested_usage(outcome) if bridge else outcome
