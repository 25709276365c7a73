"""A caller's standing with one tool: everything that the policy needs, read at one revision."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from foundation.errors import NotPermitted
from registry import implementations, selectors
from registry.grants import policy
from registry.grants.models import Grant, Mode
from registry.grants.selectors import held_by
from registry.implementations import Implementation
from runtime.calls.models import Call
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

    def permit(self, arguments: dict[str, Any] | None, now: datetime) -> tuple[Implementation, policy.Ruling]:
        """An `allow` or an `ask` for a usable tool, or else a refusal."""
        if self.tool is None:
            raise Denied(policy.Ruling(Mode.DENY, "unknown_tool"))
        ruling = policy.decide(self.grants, self.caller, self.tool, arguments, now)
        if ruling.mode == Mode.DENY:
            raise Denied(ruling)
        self.tool.check_usable()
        return self.tool, ruling


def _with_grants(caller: Caller, tool: Implementation) -> Standing:
    return Standing(caller, tool, tuple(held_by(caller).filter(tool_id=tool.tool_id)))


def standing_of(caller: Caller, spelling: str) -> Standing:
    row = selectors.find_tool(caller.workspace_id, caller.workspace_slug, spelling)
    return _with_grants(caller, implementations.current(row)) if row else Standing(caller, None)


def standing_now(call: Call) -> Standing:
    """For a call that was admitted earlier. It stays pinned to the descriptor that it was admitted with."""
    caller = callers.resume(call.workspace_id, call.subject_id, call.person_id, call.turn_id, call.token)
    return _with_grants(caller, implementations.pinned(call.tool, call.descriptor))
