"""The decision: may this caller make this call? It reads nothing but its arguments."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from registry.grants import conditions, scopes
from registry.grants.fit import Fit, weakest
from registry.grants.models import Grant, Mode
from registry.implementations import Implementation
from registry.manifest import Approval
from workspaces.callers import Caller

_STRENGTH = {mode.value: strength for strength, mode in enumerate(Mode)}
_PLAIN = Fit(True, "It covers every call.")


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
    if caller.person_only_reviews and not tool.action.read_only:
        return Ruling(Mode.DENY, "read_only_reviewer")
    live = [grant for grant in grants if grant.expires_at is None or grant.expires_at > now]
    covering: list[Grant] = []
    doubtful: list[Grant] = []
    for grant in live:
        fits = fit(grant, tool, arguments)
        if fits.covers is not False:
            (covering if fits.covers else doubtful).append(grant)
    if arguments is None:
        # Some call may meet the terms of an `allow` or an `ask`, and miss those of every other grant.
        hopeful = [grant for grant in doubtful if grant.mode != Mode.DENY]
        covering, doubtful = covering or sorted(hopeful, key=_rank)[:1], []
    # A grant that may or may not cover the call can hold it back, but is never what lets it through.
    weighed = covering + doubtful
    deciding = max(weighed, key=_rank, default=None)
    if deciding and deciding.mode == Mode.DENY:
        return Ruling(Mode.DENY, "denied_by_grant", deciding.id)
    if deciding is None or not covering:
        return Ruling(Mode.DENY, "outside_terms" if any(grant.mode != Mode.DENY for grant in live) else "no_grant")
    return Ruling(
        Mode.ASK if tool.action.approval else Mode(deciding.mode),
        "granted",
        deciding.id,
        independent=caller.independent_approval
        or tool.action.approval == Approval.INDEPENDENT
        or any(grant.independent for grant in weighed),
        valid_until=min((grant.expires_at for grant in live if grant.expires_at), default=None),
    )


def _rank(grant: Grant) -> tuple[int, UUID]:
    return _STRENGTH[grant.mode], grant.id


def fit(grant: Grant, tool: Implementation, arguments: dict[str, Any] | None) -> Fit:
    """Whether a grant's scope and condition cover a call."""
    if not grant.scope and not grant.condition:
        return _PLAIN
    if arguments is None:
        return Fit(None, "It depends on the arguments.")
    fits = [scopes.fit(grant.scope, tool.action.scope_fields, arguments)] if grant.scope else []
    if grant.condition and not (fits and fits[0].covers is False):
        fits.append(conditions.fit(grant.condition, arguments))
    return weakest(fits)
