"""Running one action of a draft: what a person's test and an agent's have in common."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from django.db import connection

from foundation import jsontext
from foundation.errors import Invalid, NotFound
from registry import configuration, names, selectors
from registry.bundles import manifest_of
from registry.implementations import Implementation
from registry.models import Bundle, Secret
from registry.services.rules import check_not_revoked
from runtime.calls import finishing, sandboxed
from runtime.calls.arguments import Opened
from runtime.calls.executors import Work
from runtime.sandbox.types import Outcome


def draft_tool(bundle: Bundle, action_id: str) -> Implementation:
    """The action as a tool of the default instance. It has no row, so it goes by its bundle's id."""
    if bundle.package.deleted_at:
        raise NotFound("There is no such package.")
    check_not_revoked(bundle)
    manifest = manifest_of(bundle.id)
    action = manifest.action(action_id)
    if action is None:
        known = ", ".join(action.id for action in manifest.actions[:20])
        raise Invalid(f"action: The draft has no such action. It has: {known}.")
    if action.workflow:
        raise Invalid(
            f"action: This is a workflow. Test {action.workflow.start} and {action.workflow.poll} one by one."
        )
    name = names.tool_name(bundle.package.name, action.id)
    instance = selectors.default_instance(bundle.package)
    return Implementation(
        bundle.id, name, name, action, instance.id, bundle_id=bundle.id, version=bundle.version, digest=bundle.digest
    )


def secrets_of_others(bundle: Bundle, subject: str) -> list[Secret]:
    """Those that the draft declares and that somebody else gave a value. Code that can use a value can leak it."""
    stored = selectors.default_instance(bundle.package).secrets.exclude(set_as=subject).defer("ciphertext")
    return configuration.declared_among(stored, manifest_of(bundle.id))


def run(
    work: Work, tool: Implementation, arguments: Any, hidden: Sequence[str], may_use_secrets: Callable[[], None]
) -> Outcome:
    """Only workers call this. A question for people is not asked: it is the result."""
    connection.close()  # The code may take minutes, and the pool is small.
    opened = Opened(jsontext.dumps(arguments), tuple(hidden))
    outcome = sandboxed.run(replace(work, tool=tool, bundle_id=tool.bundle_id, arguments=opened), may_use_secrets)
    if outcome.input_request:
        return replace(outcome, result=b'{"userInputRequest":%b}' % outcome.input_request, input_request=None)
    return finishing.checked(outcome, tool)
