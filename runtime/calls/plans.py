"""A call that is about to be stored."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any
from uuid import UUID

from django.conf import settings

from audit import recording
from audit.catalogue import calls as events
from foundation import jsontext
from foundation.batching import Row, Statement
from registry.grants.models import Mode
from registry.grants.policy import Ruling
from registry.implementations import Implementation
from runtime.calls import dispatch
from runtime.calls.arguments import Kept, check_and_keep
from runtime.calls.authority import Standing
from runtime.calls.models import Budget
from runtime.calls.reports import Report
from runtime.calls.states import Status
from runtime.calls.storing import STORE, STORE_AND_COUNT
from workspaces.callers import Caller

_DUE_IN = f"{dispatch.RESEND_AFTER.total_seconds()} seconds"


@cache
def _fingerprint_key() -> bytes:
    return hashlib.sha256(b"call fingerprint" + settings.SECRET_KEY.encode()).digest()


def fingerprint_of(tool_id: UUID, arguments: Any) -> str:
    """Equal for equal requests. It is keyed, so it gives away nothing of write-only or erased arguments."""
    request = tool_id.bytes + jsontext.dumps(arguments, sort_keys=True)
    return hashlib.blake2b(request, key=_fingerprint_key(), digest_size=16).hexdigest()


@dataclass
class Plan:
    id: str
    caller: Caller
    tool: Implementation
    ruling: Ruling
    arguments: dict[str, Any]
    kept: Kept
    fingerprint: str
    idempotency_key: str = ""
    parent: UUID | None = None
    purpose: str = ""
    durable: bool = False
    watched: bool = False
    budgets: tuple[Budget, ...] = ()
    """Those that count this call as it is stored."""
    note: str = ""
    """For the approver: why the platform asks, if the grant does not say to."""

    @classmethod
    def permitted(cls, call_id: str, standing: Standing, arguments: Any, **fields: Any) -> "Plan":
        """Raises a refusal unless the caller's grants permit the call."""
        now = datetime.now(UTC)
        # The schema is not shown to someone with no grant at all, and conditions see only valid arguments.
        tool, _ = standing.permit(None, now)
        kept = check_and_keep(arguments, tool.input_schema)
        _, ruling = standing.permit(arguments, now)
        return cls(
            call_id, standing.caller, tool, ruling, arguments, kept, fingerprint_of(tool.tool_id, arguments), **fields
        )

    @classmethod
    def ruled(
        cls, call_id: str, caller: Caller, tool: Implementation, ruling: Ruling, arguments: Any, **fields: Any
    ) -> "Plan":
        """For a call whose authority comes from its parent."""
        tool.check_usable()
        kept = check_and_keep(arguments, tool.input_schema)
        return cls(call_id, caller, tool, ruling, arguments, kept, fingerprint_of(tool.tool_id, arguments), **fields)

    @property
    def statement(self) -> Statement:
        return STORE_AND_COUNT if self.budgets else STORE

    def row(self, *, unexamined: bool = False) -> Row:
        caller, tool, ruling = self.caller, self.tool, self.ruling
        data = {
            "tool": tool.name,
            "version": tool.version or None,
            "digest": tool.digest or None,
            "descriptor": tool.descriptor_id,
            "grant": ruling.grant_id,
            "mode": ruling.mode,
            "person": f"user:{caller.person_id}",
            "token": caller.token_id,
            "agent": caller.agent_id,
            "turn": caller.turn_id,
            "parent": self.parent,
            "purpose": self.purpose or None,
        }
        event = recording.draft(
            events.CALL_REQUESTED,
            actor=caller.ref,
            call=self.id,
            person=caller.person_id,
            data=data,
            content=self.kept.recorded,
        )
        allowed = ruling.mode == Mode.ALLOW
        return event | {
            "id": self.id,
            "workspace": caller.workspace_id,
            "log_id": caller.log_id,
            "revision": caller.revision,
            "valid_until": ruling.valid_until,
            "status": Status.QUEUED if allowed else Status.PENDING_APPROVAL,
            "subject": caller.subject_id,
            "agent": caller.agent_id,
            "turn": caller.turn_id,
            "person": caller.person_id,
            "token": caller.token_id,
            "parent": self.parent,
            "purpose": self.purpose,
            "durable": self.durable,
            "watched": self.watched or self.durable or self.parent is not None,
            "tool": tool.tool_id,
            "descriptor": tool.descriptor_id,
            "bundle": tool.bundle_id,
            "grant_id": ruling.grant_id,
            "hidden": self.kept.encrypted,
            "fingerprint": self.fingerprint,
            "idempotency_key": self.idempotency_key,
            "budgets": [budget.id for budget in self.budgets],
            "unexamined": unexamined,
            "due_in": _DUE_IN if allowed else None,
        }

    def report(self, status: Status, approval_id: str | None = None) -> Report:
        return Report(self.id, status, self.tool.name, self.tool.version, self.tool.digest, approval_id=approval_id)
