"""Claiming a call: the one step after which it may have an effect, and so is never started again."""

import os
import socket
import threading
from functools import lru_cache
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from audit import recording
from audit.catalogue import calls as events
from foundation import jsontext
from foundation.batching import Batcher, Returned, Row, Statement
from foundation.database import borrowed, persistently
from foundation.errors import Refusal
from registry import implementations
from registry.grants.models import Mode
from registry.implementations import Implementation
from registry.models import Descriptor, Tool
from runtime.approvals.models import RequestStatus
from runtime.approvals.services import ask_approval
from runtime.calls import arguments, finishing, replies
from runtime.calls.authority import standing_now
from runtime.calls.executors import Work
from runtime.calls.leases import LEASE
from runtime.calls.models import Call
from runtime.calls.states import Status
from workspaces import revisions

# A second try with the same event takes effect again without a second event: the first may have committed unheard.
_CLAIM = Statement(f"""
    WITH given AS (
        SELECT * FROM json_to_recordset(%s) AS given({recording.EVENT_COLUMNS})
    ), claimed AS (
        UPDATE calls_call AS c
        SET status = 'running', claim = event_id, started_at = event_time, due_at = now() + '{LEASE.seconds} seconds'
        FROM given, workspaces_workspace AS w, workspaces_revision AS r
        WHERE c.id = event_call AND w.id = c.workspace_id AND r.workspace_id = c.workspace_id AND (
            (c.status = 'queued' AND c.revision = r.value AND (c.valid_until IS NULL OR c.valid_until > now()))
            OR (c.status = 'running' AND c.claim = event_id))
        RETURNING given.*, w.log_id, w.slug, c.workspace_id, c.revision, c.subject_id, c.person_id,
            c.tool_id, c.descriptor_id, c.bundle_id, c.arguments_event_id, c.hidden_arguments
    ), unrecorded AS (
        SELECT * FROM claimed WHERE NOT EXISTS (SELECT FROM audit_event WHERE id = claimed.event_id)
    ), {recording.insert_events("unrecorded")}
    SELECT event_id::text, workspace_id, slug, revision, subject_id, person_id, tool_id, descriptor_id, bundle_id,
        (SELECT content FROM audit_payload WHERE event_id = arguments_event_id), hidden_arguments
    FROM claimed""")

_batcher = Batcher(_CLAIM)
_WORKER = f"{socket.gethostname()}:{os.getpid()}"


@lru_cache(maxsize=10_000)
def _implementation(tool_id: UUID, descriptor_id: UUID | None) -> Implementation:
    """Only what never changes is read from this. Whether the tool may run is the claim's to check."""
    with borrowed():
        descriptor = Descriptor.objects.get(pk=descriptor_id) if descriptor_id else None
        return implementations.pinned(Tool.objects.get(pk=tool_id), descriptor)


def claim(call_id: str, stop: threading.Event) -> Work | None:
    """None if the call is not this worker's to run."""
    event = recording.draft(events.CALL_STARTED, actor=recording.SYSTEM, call=call_id, data={"worker": _WORKER})
    claimed = persistently(lambda: _batcher.submit(event).result()) or persistently(
        lambda: _claim_afresh(call_id, event)
    )
    if claimed is None:
        return None
    _, workspace, slug, revision, subject, person, tool_id, descriptor, bundle, recorded, encrypted = claimed
    tool = persistently(lambda: _implementation(tool_id, descriptor))
    opened = arguments.reopen(recorded or "", encrypted)
    return Work(call_id, workspace, slug, revision, subject, person, tool, bundle, opened, stop)


@borrowed()
@transaction.atomic
def _claim_afresh(call_id: str, event: Row) -> Returned | None:
    """Authority may have changed since the call was admitted, so decide again."""
    workspace_id = Call.objects.filter(pk=call_id).values_list("workspace", flat=True).first()
    if workspace_id is None:
        return None
    revisions.lock(workspace_id)
    call = Call.objects.select_for_update().get(pk=call_id)
    if call.status == Status.QUEUED and not _reauthorize(call):
        return None
    return _CLAIM.run(event)


def _reauthorize(call: Call) -> bool:
    try:
        standing = standing_now(call)
        opened = arguments.reopen(call.arguments_event.payload.content, call.hidden_arguments)
        tool, ruling = standing.permit(jsontext.loads(opened.text), timezone.now())
    except Refusal as refusal:
        message = f"The call did not start, because its authority has lapsed. {refusal.message}"
        finishing.end(call.id, finishing.Ending.failure(Status.FAILED, "revoked", message))
        return False
    approval = call.request if call.request and call.request.status == RequestStatus.APPROVED else None
    self_approved = approval and approval.decisions.filter(person=call.person_id).exists()
    if ruling.mode == Mode.ASK and (approval is None or (ruling.independent and self_approved)):
        call.request = ask_approval(
            call.id, standing.caller, tool, call.arguments_event_id, independent=ruling.independent
        )
        call.status, call.due_at = Status.PENDING_APPROVAL, None
        call.save(update_fields=["request", "status", "due_at"])
        replies.announce_on_commit(call.id)
        return False
    if ruling.grant_id != call.grant_id:
        data = {"grant": ruling.grant_id, "mode": ruling.mode}
        recording.record(
            standing.caller.log_id, events.CALL_REAUTHORIZED, actor=recording.SYSTEM, call=call.id, data=data
        )
    call.grant_id, call.revision, call.valid_until = ruling.grant_id, standing.caller.revision, ruling.valid_until
    call.save(update_fields=["grant", "revision", "valid_until"])
    return True
