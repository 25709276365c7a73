"""Defining built-in tools. They are granted, gated and audited like any other.

An app defines its own in a module named `builtin_tools`.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foundation import jsontext
from foundation.database import borrowed
from foundation.errors import Refusal
from foundation.ids import parse_id
from registry import builtins
from registry.implementations import Implementation
from registry.manifest import Action
from runtime.calls import executors
from runtime.calls.executors import Terms, Work
from runtime.sandbox.types import ErrorCode, Failure, Outcome, Usage
from workspaces.actors import Actor
from workspaces.callers import Caller
from workspaces.models import Subject, User, Workspace


@dataclass(frozen=True)
class Context:
    workspace: Workspace
    actor: Actor
    """The caller, with the responsible person's permissions."""
    work: Work


Handler = Callable[[Context, dict[str, Any]], Any]
"""Returns the result, or a whole `Outcome`. A refusal fails the call with its message."""
TermsHook = Callable[[Caller, dict[str, Any]], Terms]


@dataclass
class _Builtin:
    handler: Handler
    hook: TermsHook | None
    durable: bool = False

    def terms(self, caller: Caller, tool: Implementation, arguments: dict[str, Any]) -> Terms:
        return self.hook(caller, arguments) if self.hook else Terms()

    def run(self, work: Work) -> Outcome:
        cpu, wall = time.thread_time_ns(), time.monotonic_ns()
        result, failure = None, None
        with borrowed():
            subject = Subject.objects.select_related("workspace").get(pk=work.subject_id)
            actor = Actor(subject.ref, User.objects.get(pk=work.person_id), call_id=parse_id(work.call_id, "call"))
            try:
                value = self.handler(Context(subject.workspace, actor, work), jsontext.loads(work.arguments.text))
                if isinstance(value, Outcome):
                    return value
                result = jsontext.dumps(value)
            except Refusal as refusal:
                failure = Failure(ErrorCode.TOOL_ERROR, refusal.message)
        usage = Usage((time.thread_time_ns() - cpu) // 1000, (time.monotonic_ns() - wall) // 1000)
        return Outcome(result=result, failure=failure, usage=usage)


def builtin(action: Action, *, terms: TermsHook | None = None) -> Callable[[Handler], Handler]:
    def define(handler: Handler) -> Handler:
        builtins.declare(action)
        executors.register(_Builtin(handler, terms), when=lambda tool: tool.action is action)
        return handler

    return define
