"""Which grant decides a call, and why. It asks the policy that real calls ask, and makes no call."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from foundation.errors import Conflict, Invalid, Unauthenticated
from registry import implementations
from registry.grants import policy, selectors
from registry.grants.fit import Fit
from registry.grants.models import Grant, Mode
from registry.grants.services import find_visible_tool
from workspaces import callers, credentials
from workspaces.actors import Actor
from workspaces.models import Permission, Subject
from workspaces.permissions import can, require

_REASONS = {
    "private_action": "The action is private: it runs only under the grant of a call that leads to it.",
    "private_tool": "The tool is private to someone other than the responsible person.",
    "owner_only": "The tool is for owners only, and the responsible person is not one.",
    "read_only_reviewer": "The responsible person is only a reviewer, and the tool is not read-only.",
    "no_grant": "The subject holds no grant that could permit this tool.",
    "outside_terms": "No grant's scope and condition are known to cover these arguments.",
    "denied_by_grant": "A grant denies the call, and `deny` beats every other mode.",
    "granted": "A grant permits the call.",
}


@dataclass(frozen=True)
class Weighed:
    grant: Grant
    covers: bool | None
    why: str


@dataclass(frozen=True)
class Explanation:
    mode: str
    reason: str
    message: str
    grant: UUID | None
    independent: bool
    responsible: str
    grants: list[Weighed]


@transaction.atomic
def explain(subject: Subject, tool: str, arguments: dict[str, Any] | None, *, actor: Actor) -> Explanation:
    """For those who may see the subject's grants on the tool. With no `arguments`: might any call be permitted?"""
    row = find_visible_tool(subject.workspace, tool, actor)
    if actor.person != subject.person and not can(actor.person, Permission.REVIEW_LOG, subject.workspace):
        require(actor, Permission.GRANT_TOOL, row)
    try:
        credentials.check_subject(subject)
        caller = callers.standing_for(subject, revision=0)
    except Unauthenticated as refusal:
        raise Conflict(f"It can make no call. {refusal.message}") from None
    implementation, now = implementations.current(row), timezone.now()
    if arguments is not None and (problems := implementation.input_schema.problems(arguments, "arguments")):
        raise Invalid(problems, code="invalid_arguments")
    grants = list(selectors.held_by(caller).filter(tool=row).select_related("subject", "tool").order_by("pk"))
    ruling = policy.decide(grants, caller, implementation, arguments, now)
    mode, reason, message = ruling.mode, ruling.reason, _REASONS[ruling.reason]
    if mode != Mode.DENY and implementation.blocked:
        mode, (reason, message) = Mode.DENY, implementation.blocked
    elif mode == Mode.ASK:
        asker = "The tool itself demands" if implementation.action.approval else "`ask` beats `allow`, so it needs"
        message += f" {asker} {'an independent' if ruling.independent else 'an'} approval."
    weighed = []
    for grant in grants:
        expired = grant.expires_at and grant.expires_at <= now
        fit = Fit(False, "It has expired.") if expired else policy.fit(grant, implementation, arguments)
        weighed.append(Weighed(grant, *fit))
    independent = mode == Mode.ASK and ruling.independent
    return Explanation(mode, reason, message, ruling.grant_id, independent, f"user:{caller.person_id}", weighed)
