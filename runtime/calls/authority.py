"""A caller's standing with one tool: everything that the policy needs, read at one revision."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone

from audit import recording
from audit.catalogue import calls as events
from foundation import jsontext
from foundation.errors import Invalid, NotPermitted, Refusal
from registry import implementations, selectors
from registry.grants import policy
from registry.grants.models import Grant, Mode
from registry.grants.selectors import held_by
from registry.implementations import Implementation
from registry.manifest import Approval
from registry.models import Descriptor, Tool
from runtime.calls import arguments, budgets
from runtime.calls.models import Budget, Call, Purpose
from workspaces import callers
from workspaces.callers import Caller


class Denied(NotPermitted):
    """The caller can't tell an unknown tool from an ungranted one. The log can, from `ruling`."""

    def __init__(self, ruling: policy.Ruling) -> None:
        super().__init__("You have no grant that permits this call, or there is no such tool.")
        self.ruling = ruling


@dataclass(frozen=True)
class Standing:
    caller: Caller
    tool: Implementation | None
    grants: tuple[Grant, ...] = ()
    budgets: tuple[Budget, ...] = ()

    def permit(self, arguments: dict[str, Any] | None, now: datetime) -> tuple[Implementation, policy.Ruling]:
        """An `allow` or an `ask` for a usable tool, or else a refusal."""
        if self.tool is None:
            raise Denied(policy.Ruling(Mode.DENY, "unknown_tool"))
        ruling = policy.decide(self.grants, self.caller, self.tool, arguments, now)
        if ruling.mode == Mode.DENY:
            raise Denied(ruling)
        self.tool.check_usable()
        return self.tool, ruling


def standing_with(caller: Caller, tool: Implementation) -> Standing:
    grants = tuple(held_by(caller).filter(tool_id=tool.tool_id))
    return Standing(caller, tool, grants, tuple(budgets.covering(caller.workspace_id, caller.agent_id, tool.tool_id)))


def standing_of(caller: Caller, spelling: str) -> Standing:
    row = selectors.find_tool(caller.workspace_id, caller.workspace_slug, spelling)
    return standing_with(caller, implementations.current(row)) if row else Standing(caller, None)


def caller_of(call: Call) -> Caller:
    return callers.resume(call.workspace_id, call.subject_id, call.person_id, call.turn_id, call.token)


def tool_of(call: Call) -> Implementation:
    """A call stays pinned to the descriptor that it was admitted with."""
    return implementations.pinned(call.tool, call.descriptor)


def opened_arguments(call: Call) -> arguments.Opened:
    return arguments.reopen(call.arguments_event.payload.content, call.hidden_arguments)


def ruling_now(call: Call, caller: Caller) -> policy.Ruling:
    """What the grants say today of a call that was admitted earlier. Raises a refusal if they no longer permit it."""
    tool = tool_of(call)
    if call.parent and (tool.action.private or call.purpose == Purpose.PREVIEW):
        tool.check_usable()
        ruling = ruling_now(call.parent, caller)
        return replace(ruling, mode=Mode.ALLOW) if call.purpose == Purpose.PREVIEW else inherited(ruling, tool)
    return standing_with(caller, tool).permit(jsontext.loads(opened_arguments(call).text), timezone.now())[1]


def inherited(ruling: policy.Ruling, private: Implementation) -> policy.Ruling:
    """A private action runs under the grant of the call that leads to it, and asks only if it is marked to."""
    independent = ruling.independent or private.action.approval == Approval.INDEPENDENT
    return replace(ruling, mode=Mode.ASK if private.action.approval else Mode.ALLOW, independent=independent)


def sibling(tool: Implementation, action: str) -> Implementation:
    """Another action of the same version, under the same instance."""
    row = Tool.objects.filter(
        instance=tool.instance_id, action=action, name__startswith="pkg:", deleted_at=None
    ).first()
    descriptor = Descriptor.objects.filter(bundle=tool.bundle_id, action=action).order_by("pk").first()
    if not row or not descriptor:
        raise Invalid(f"This version of the package has no action {action[:200]}.")
    return implementations.pinned(row, descriptor)


def record_refusal(standing: Standing, spelling: str, refusal: Refusal, *, parent: UUID | str | None = None) -> None:
    """The arguments are left out: without a valid schema, nothing says which of them are secret."""
    caller = standing.caller
    ruling = refusal.ruling if isinstance(refusal, Denied) else None
    data = {
        "reason": ruling.reason if ruling else refusal.code,
        "tool": standing.tool and standing.tool.name,
        "grant": ruling and ruling.grant_id,
        "person": f"user:{caller.person_id}",
        "token": caller.token_id,
    }
    details = {"name": spelling[:300].encode(errors="replace").decode(), "message": refusal.message}
    recording.record(
        caller.log_id,
        events.CALL_DENIED,
        actor=caller.ref,
        call=parent,
        person=caller.person_id,
        data=data,
        details=details,
    )
