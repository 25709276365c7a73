"""The decision: may this caller make this call? It reads nothing but its arguments."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from registry.grants.models import Grant, Mode
from registry.implementations import Implementation
from registry.manifest import Approval
from workspaces.callers import Caller

_STRENGTH = {mode.value: strength for strength, mode in enumerate(Mode)}


@dataclass(frozen=True)
class Ruling:
    mode: Mode
    reason: str
    grant_id: UUID | None = None
    independent: bool = False
    valid_until: datetime | None = None
    """When an expiry could change the answer."""


def default_mode(tool: Implementation) -> Mode:
    return Mode.ALLOW if tool.action.read_only or tool.confined else Mode.ASK


def decide(
    grants: Iterable[Grant], caller: Caller, tool: Implementation, arguments: dict[str, Any] | None, now: datetime
) -> Ruling:
    """`grants` are the caller's unrevoked grants on the tool. With no `arguments`: might any call be permitted?"""
    if tool.action.private:
        return Ruling(Mode.DENY, "private_action")
    if tool.private_to not in (None, caller.person_id):
        return Ruling(Mode.DENY, "private_tool")
    if tool.action.owner_only and not caller.person_is_owner:
        return Ruling(Mode.DENY, "owner_only")
    applying = [grant for grant in grants if grant.expires_at is None or grant.expires_at > now]
    if not applying:
        return Ruling(Mode.DENY, "no_grant")
    grant = max(applying, key=lambda grant: (_STRENGTH[grant.mode], grant.id))
    if grant.mode == Mode.DENY:
        return Ruling(Mode.DENY, "denied_by_grant", grant.id)
    return Ruling(
        Mode.ASK if tool.action.approval else Mode(grant.mode),
        "granted",
        grant.id,
        independent=caller.independent_approval or tool.action.approval == Approval.INDEPENDENT,
        valid_until=min((grant.expires_at for grant in applying if grant.expires_at), default=None),
    )
