"""Claiming a call: the one step after which it may have an effect, and so is never started again."""

import os
import socket
import threading
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from audit import recording
from audit.catalogue import calls as events
from foundation import jsontext
from foundation.batching import Batcher, Returned, Row, Statement
from foundation.database import borrowed, persistently
from foundation.encryption import WrongKeys
from foundation.errors import Overloaded, Refusal
from registry import implementations
from registry.grants.models import Mode
from registry.implementations import Implementation
from registry.models import Descriptor, Tool
from runtime.approvals import rules
from runtime.calls import arguments, authority, budgets, finishing, opening
from runtime.calls.executors import Work
from runtime.calls.leases import LEASE
from runtime.calls.models import Call
from runtime.calls.states import Status

# A second try with the same event takes effect again without a second event: the first may have committed unheard.
_CLAIM = Statement(f"""
    WITH given AS (
        SELECT * FROM json_to_recordset(%s) AS given({recording.EVENT_COLUMNS})
    ), claimed AS (
        UPDATE calls_call AS c
        SET status = 'running', claim = event_id, started_at = event_time, due_at = now() + '{LEASE.seconds} seconds'
        FROM given
        WHERE {finishing.THE_GIVEN_CALLS} AND (
            (c.status = 'queued' AND (c.valid_until IS NULL OR c.valid_until > now())
                AND c.revision = (SELECT value FROM workspaces_revision WHERE workspace_id = c.workspace_id)
                AND (coalesce(c.agent_id, c.subject_id) = c.subject_id
                    OR (SELECT suspended_at IS NULL FROM workspaces_subject WHERE id = c.subject_id)))
            OR (c.status = 'running' AND c.claim = event_id))
        RETURNING given.*, {finishing.ITS_LOG}, c.workspace_id, c.revision, c.subject_id, c.person_id,
            c.tool_id, c.descriptor_id, c.bundle_id, c.arguments_event_id, c.hidden_arguments, c.watched
    ), unrecorded AS (
        SELECT * FROM claimed WHERE NOT EXISTS (SELECT FROM audit_event WHERE id = claimed.event_id OFFSET 0)
    ), {recording.insert_events("unrecorded")}
    SELECT event_id::text, workspace_id, (SELECT slug FROM workspaces_workspace WHERE id = workspace_id),
        revision, subject_id, person_id, tool_id, descriptor_id, bundle_id,
        (SELECT content FROM audit_payload WHERE event_id = arguments_event_id), hidden_arguments, watched
    FROM claimed""")

_batcher = Batcher(_CLAIM)
_HOST = socket.gethostname()


@lru_cache(maxsize=10_000)
def _implementation(tool_id: UUID, descriptor_id: UUID | None) -> Implementation:
    """Only what never changes is read from this. Whether the tool may run is the claim's to check."""
    with borrowed():
        descriptor = Descriptor.objects.get(pk=descriptor_id) if descriptor_id else None
        return implementations.pinned(Tool.objects.get(pk=tool_id), descriptor)


def claim(call_id: str, stop: threading.Event) -> Work | None:
    """None if the call is not this worker's to run."""
    event = _started(call_id)
    claimed = persistently(lambda: _batcher.run(event)) or persistently(lambda: _claim_afresh(call_id, event))
    if claimed is None:
        return None
    try:
        return _work(call_id, claimed, stop)
    except WrongKeys as refusal:
        finishing.finish_under_lock(call_id, finishing.Ending.failure(Status.FAILED, refusal.code, refusal.message))
        return None


def claim_here(call_id: str, stop: threading.Event) -> Work:
    """Claim a call that the current transaction has just stored."""
    claimed = _CLAIM.run(_started(call_id))
    assert claimed is not None
    return _work(call_id, claimed, stop)


def _started(call_id: str) -> Row:
    return recording.draft(
        events.CALL_STARTED, actor=recording.SYSTEM, call=call_id, data={"worker": f"{_HOST}:{os.getpid()}"}
    )


def _work(call_id: str, claimed: Returned, stop: threading.Event) -> Work:
    _, workspace, slug, revision, subject, person, tool_id, descriptor, bundle, recorded, encrypted, watched = claimed
    tool = persistently(lambda: _implementation(tool_id, descriptor))
    opened = arguments.reopen(recorded or "", encrypted)
    return Work(call_id, workspace, slug, revision, subject, person, tool, bundle, opened, stop, watched)


@borrowed()
@transaction.atomic
def _claim_afresh(call_id: str, event: Row) -> Returned | None:
    """Authority may have changed since the call was admitted, so decide again."""
    unclaimed = Call.objects.filter(Q(status=Status.QUEUED) | Q(claim=event["event_id"]), pk=call_id)
    call = finishing.locked(unclaimed)
    if call is None or (call.status == Status.QUEUED and not _reauthorize(call)):
        return None
    return _CLAIM.run(event)


def _reauthorize(call: Call) -> bool:
    try:
        caller = authority.caller_of(call)
        ruling = authority.ruling_now(call, caller)
    except Refusal as refusal:
        finishing.end(call, finishing.Ending.lapsed(refusal))
        return False
    # An approval that the platform demanded is held to the same standard as one that the grant did.
    if (ruling.mode == Mode.ASK or call.request) and not rules.satisfies(
        call.request, call.tool, independent=ruling.independent
    ):
        tool = authority.tool_of(call)
        if call.bundle:
            tool = replace(tool, version=call.bundle.version, digest=call.bundle.digest)
        ruling = replace(ruling, independent=ruling.independent or bool(call.request and call.request.independent))
        given = jsontext.loads(authority.opened_arguments(call).text)
        opening.ask_approval(call.id, caller, tool, ruling, call.arguments_event_id, given)
        return False
    try:
        call.watched |= budgets.check_start(call)
    except Overloaded as full:
        call.revision, call.due_at = None, timezone.now() + timedelta(seconds=min(full.retry_after or 1, 60))
        call.save(update_fields=["revision", "due_at"])
        return False
    if ruling.grant_id != call.grant_id:
        data = {"grant": ruling.grant_id, "mode": ruling.mode}
        recording.record(caller.log_id, events.CALL_REAUTHORIZED, actor=recording.SYSTEM, call=call.id, data=data)
    call.grant_id, call.revision, call.valid_until = ruling.grant_id, caller.revision, ruling.valid_until
    call.save(update_fields=["grant", "revision", "valid_until", "watched"])
    return True
