"""Counting what sealed events say of grants, secrets, hosts and self-approvals, by day."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

import orjson
from django.db import transaction
from django.db.models import F

from audit import sql
from audit.models import Head
from audit.selectors import requests_of

BATCH = 5_000
_KEY_LENGTH = 300

_LINES = """
    SELECT line FROM audit_leaf AS l,
        LATERAL (SELECT type, line FROM audit_event WHERE id = l.event_id OFFSET 0) AS e
    WHERE log_id = %s AND index >= %s AND index < %s AND (
        type IN ('call.requested', 'call.reauthorized', 'approval.decided')
        OR line LIKE '%%"requests":%%' OR line LIKE '%%"secrets":%%' AND line LIKE '%%"usage":%%')"""
_ADD = """
    INSERT INTO audit_tally AS t (log_id, kind, day, tool, key, count, last_at)
    SELECT %s, kind, day, tool, key, count, last_at FROM json_to_recordset(%s::json)
        AS given(kind text, day date, tool text, key text, count bigint, last_at timestamptz)
    ON CONFLICT (log_id, kind, day, tool, key)
    DO UPDATE SET count = t.count + excluded.count, last_at = greatest(t.last_at, excluded.last_at)"""

Json = dict[str, Any]


def is_self_approval(decided: Json, request: Json) -> bool:
    """`decided` is an `approval.decided` event, and `request` the data of its call's `call.requested`."""
    return bool(decided["data"]["decision"] == "approve" and decided["actor"] == request.get("person"))


def _facts(event: Json, request: Json) -> Iterator[tuple[str, str]]:
    data = event["data"]
    if event["type"] == "approval.decided":
        if is_self_approval(event, request):
            yield "self_approval", event["id"]
    elif "usage" in data:
        for made in data.get("requests", ()):
            yield "refused_host" if made.get("refused") else "host", made["host"]
        for name in data.get("secrets", ()):
            yield "secret", name
    elif "grant" in data:
        yield "grant", data["grant"]


def _count(log_id: UUID, start: int, end: int) -> list[Json]:
    events = [orjson.loads(line) for (line,) in sql.rows(_LINES, [log_id, start, end])]
    requests = {event["call"]: event["data"] for event in events if event["type"] == "call.requested"}
    earlier = requests_of(log_id, {event.get("call") for event in events} - requests.keys())
    requests |= {call: event.parsed["data"] for call, event in earlier.items()}
    counts: dict[tuple[str, ...], Json] = {}
    for event in events:
        request, time = requests.get(event.get("call"), {}), event["time"]
        for kind, key in _facts(event, request):
            # A tool chooses the hosts that it asks for, and no choice of its may stop the count.
            place = kind, time[:10], request.get("tool", ""), key[:_KEY_LENGTH].replace("\0", "\ufffd")
            if (row := counts.get(place)) is None:
                row = counts[place] = dict(
                    zip(("kind", "day", "tool", "key"), place, strict=True), count=0, last_at=time
                )
            row["count"] += 1
            row["last_at"] = max(row["last_at"], time)
    return list(counts.values())


def catch_up(log_id: UUID, *, batches: int = 2**62) -> None:
    for _ in range(batches):
        behind = Head.objects.filter(pk=log_id, tallied__lt=F("size"))
        if (head := behind.values_list("tallied", "size").first()) is None:
            return
        start, end = head[0], min(head[1], head[0] + BATCH)
        rows = _count(log_id, start, end)
        with transaction.atomic():
            if Head.objects.filter(pk=log_id, tallied=start).update(tallied=end):
                sql.rows(_ADD, [log_id, orjson.dumps(rows).decode()])
        if end == head[1]:
            return


def catch_up_all() -> None:
    for log_id in Head.objects.filter(tallied__lt=F("size")).values_list("log", flat=True):
        catch_up(log_id)
