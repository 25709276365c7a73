"""`gateway.call`: a running tool reads through a built-in tool. Each read is a call of its own, in the same worker."""

from dataclasses import replace
from datetime import UTC, datetime
from uuid import UUID

from django.db import transaction

from foundation import jsontext
from foundation.database import borrowed
from foundation.errors import NotPermitted, Refusal
from foundation.ids import new_id
from registry import builtins, implementations
from registry.grants import policy
from registry.grants.models import Mode
from registry.services.publishing import builtin_tool
from runtime.calls import authority, claiming, executors, finishing
from runtime.calls.executors import Work
from runtime.calls.models import Call, Purpose
from runtime.calls.plans import Plan
from runtime.sandbox.types import BuiltinRefused, Outcome
from workspaces import callers, revisions
from workspaces.models import Workspace

MAX_NESTED_CALLS = 50


class Bridge:
    """Built-in tools make no calls of their own, so nesting is one level deep."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._count = 0
        self._cpu_us = 0

    def call(self, name: str, arguments: bytes) -> bytes:
        self._count += 1
        if self._count > MAX_NESTED_CALLS:
            raise BuiltinRefused(f"A call can make at most {MAX_NESTED_CALLS} calls of built-in tools.")
        try:
            nested = self._open(name, arguments)
            if isinstance(nested, Refusal):
                raise nested
        except Refusal as refusal:
            raise BuiltinRefused(refusal.message) from None
        executor = executors.registered_for(nested.tool)
        outcome = executor.run(nested) if executor else None
        assert outcome is not None
        finishing.finish(nested, finishing.Ending.of(outcome, nested.tool))
        self._cpu_us += outcome.usage.cpu_us
        if outcome.result is None:
            raise BuiltinRefused(outcome.failure.message if outcome.failure else "There was no result.")
        return outcome.result

    def without_nested_usage(self, outcome: Outcome) -> Outcome:
        """The nested calls ran on this thread, and are charged for themselves."""
        return replace(outcome, usage=replace(outcome.usage, cpu_us=max(0, outcome.usage.cpu_us - self._cpu_us)))

    @borrowed()
    @transaction.atomic
    def _open(self, name: str, arguments: bytes) -> Work | Refusal:
        """A refusal is returned, so that its event is committed."""
        work = self._work
        revisions.lock(work.workspace_id)
        action = builtins.declared().get(name)
        reachable = name in work.tool.action.builtins and action and action.read_only and not action.approval
        # Before the caller is read: a first use adds the tool's row, and so changes the revision.
        row = builtin_tool(Workspace.objects.get(pk=work.workspace_id), name) if reachable else None
        parent = Call.objects.filter(pk=work.call_id).first()  # The test of a draft may be no call.
        caller = (
            authority.caller_of(parent)
            if parent
            else callers.resume(work.workspace_id, work.subject_id, work.person_id, None, None)
        )
        standing = authority.Standing(caller, None)
        try:
            if row is None:
                raise NotPermitted(f"{name[:100]} is not a read-only built-in tool that this tool declares.")
            tool = implementations.current(row)
            standing, given = authority.standing_with(caller, tool), jsontext.loads(arguments)
            # The declaration stands in for a grant, but does not outweigh one that denies.
            ruling = policy.decide(standing.grants, caller, tool, given, datetime.now(UTC))
            if ruling.mode == Mode.DENY and ruling.grant_id:
                raise authority.Denied(ruling)
            ruling = policy.Ruling(Mode.ALLOW, "declared", parent.grant_id if parent else None)
            plan = Plan.ruled(
                str(new_id()),
                caller,
                tool,
                ruling,
                given,
                parent=parent and UUID(work.call_id),
                purpose=Purpose.NESTED,
                watched=True,
            )
        except Refusal as refusal:
            authority.record_refusal(standing, name, refusal, parent=work.call_id)
            return refusal
        plan.statement.run(plan.row())
        return claiming.claim_here(plan.id, work.stop)
