"""Writing events. An event is written in the transaction of the change that it tells of."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import orjson
from django.db import connection

from audit.catalogue import EventType
from audit.verify.payloads import SALT_BYTES
from foundation import jsontext
from foundation.batching import Row, Statement
from foundation.ids import new_id

SYSTEM = "system"
DEPLOYMENT_LOG = UUID(int=0)
"""The log of events outside any workspace."""

EVENT_COLUMNS = """event_id uuid, event_type text, event_time timestamptz, event_actor text, event_call uuid,
    event_line text, event_person uuid, details_salt text, details text, content_salt text, content text"""


def insert_events(source: str) -> str:
    """CTEs that store an event for each row of the CTE `source`, which has EVENT_COLUMNS and `log_id`."""
    return f"""
    new_events AS (
        INSERT INTO audit_event (id, log_id, type, time, actor, call, line)
        SELECT event_id, log_id, event_type, event_time, event_actor, event_call, event_line FROM {source}
    ), new_unsealed AS (
        INSERT INTO audit_unsealed (time, log_id, event_id, hash)
        SELECT event_time, log_id, event_id, sha256('\\x00'::bytea || convert_to(event_line, 'UTF8')) FROM {source}
    ), new_payloads AS (
        INSERT INTO audit_payload (event_id, person, details_salt, details, content_salt, content)
        SELECT event_id, event_person, coalesce(details_salt, ''), coalesce(details, ''),
            coalesce(content_salt, ''), coalesce(content, '')
        FROM {source} WHERE details IS NOT NULL OR content IS NOT NULL
    )"""


_RECORD = Statement(f"""
    WITH given AS (SELECT * FROM json_to_recordset(%s) AS given(log_id uuid, {EVENT_COLUMNS})), {insert_events("given")}
    SELECT event_id::text FROM given""")


def draft(
    kind: EventType,
    *,
    actor: str,
    data: Mapping[str, Any] | None = None,
    details: Mapping[str, Any] | None = None,
    content: bytes | None = None,
    call: UUID | str | None = None,
    person: UUID | None = None,
    on_behalf_of: str | None = None,
) -> Row:
    """An event as a row of EVENT_COLUMNS. `data` holds no floats and no personal data; None values are left out."""
    data, details = data or {}, details or {}
    if undeclared := (data.keys() - kind.data) | (details.keys() - kind.details):
        raise TypeError(f"{kind.name} does not declare {sorted(undeclared)}")
    event_id, time = str(new_id()), datetime.now(UTC)
    event: dict[str, Any] = {
        "id": event_id,
        "type": kind.name,
        "time": time,
        "actor": actor,
        "data": {key: value for key, value in data.items() if value is not None},
    }
    row: Row = {"event_id": event_id, "event_type": kind.name, "event_time": time, "event_actor": actor}
    if call:
        event["call"] = row["event_call"] = call
    if on_behalf_of:
        event["on_behalf_of"] = on_behalf_of
    for part, text in (("details", jsontext.dumps(details) if details else None), ("content", content)):
        if text is not None:
            salt = os.urandom(SALT_BYTES)
            event[f"{part}_hash"] = hashlib.sha256(salt + text).hexdigest()
            row.update({f"{part}_salt": salt.hex(), part: text.decode(), "event_person": person})
    # With ASCII keys and no floats, this is RFC 8785's canonical form.
    row["event_line"] = orjson.dumps(event, option=orjson.OPT_SORT_KEYS | orjson.OPT_UTC_Z).decode()
    return row


def record(log_id: UUID, kind: EventType, **fields: Any) -> UUID:
    """Write an event, with the `fields` of `draft`, and return its id."""
    [event_id] = record_all(log_id, kind, [fields])
    return event_id


def record_all(log_id: UUID, kind: EventType, each: Iterable[Mapping[str, Any]]) -> list[UUID]:
    """Write an event for `each` set of fields, in one statement."""
    if not connection.in_atomic_block:
        raise RuntimeError(f"{kind.name} must be recorded in the transaction of its change")
    rows = [{**draft(kind, **fields), "log_id": log_id} for fields in each]
    if rows:
        _RECORD.run_all(rows)
    return [UUID(row["event_id"]) for row in rows]
