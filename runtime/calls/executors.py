"""What runs a claimed call. The sandbox does, unless another part has registered for the tool."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol
from uuid import UUID

from registry.implementations import Implementation
from runtime.calls.arguments import Opened
from runtime.sandbox.types import Outcome
from workspaces.callers import Caller


@dataclass(frozen=True)
class Work:
    """A claimed call."""

    call_id: str
    workspace_id: UUID
    workspace_slug: str
    revision: int
    subject_id: UUID
    person_id: UUID
    tool: Implementation
    bundle_id: UUID | None
    """The tool's bundle or, for a built-in tool, the one that its `Terms` froze."""
    arguments: Opened
    stop: threading.Event
    watched: bool = False


@dataclass(frozen=True)
class Terms:
    """What an executor adds to a call when it is admitted."""

    bundle_id: UUID | None = None
    version: str = ""
    digest: str = ""
    """With the two above: the code that the call is about, frozen now. Its approval is bound to this digest."""
    ask: bool = False
    independent: bool = False


class Executor(Protocol):
    durable: bool
    """Its calls are jobs: the caller gets the id at once, rather than waiting for the outcome."""

    def terms(self, caller: Caller, tool: Implementation, arguments: dict[str, Any]) -> Terms:
        """Runs in the transaction that admits the call. It may raise a refusal."""

    def run(self, work: Work) -> Outcome | None:
        """Runs in a worker, holding no connection. None means that the executor will end the call itself, later."""


_registered: list[tuple[Callable[[Implementation], bool], Executor]] = []


def register(executor: Executor, *, when: Callable[[Implementation], bool]) -> None:
    _registered.append((when, executor))


def registered_for(tool: Implementation) -> Executor | None:
    for applies, executor in _registered:
        if applies(tool):
            return executor
    return None
