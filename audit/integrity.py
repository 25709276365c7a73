"""Comparing the database with the checkpoints kept outside it, and going on after a restore."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

import orjson
from django.utils import timezone

from audit import alarms, anchors, conf, proofs, sealing, selectors, signing, sql
from audit.catalogue import log as events
from audit.models import Head, Log
from audit.verify import merkle
from audit.verify.errors import Broken
from audit.verify.notes import Checkpoint
from foundation.errors import Conflict
from foundation.ids import new_id

_BATCH = 2_000
_DAY = 86_400
_SEALED = """
    SELECT l.index, l.nodes, convert_to(e.line, 'UTF8'), e.log_id = l.log_id, e.id::text, e.type, e.time, e.actor,
        e.call::text, e.details, e.content
    FROM audit_leaf AS l LEFT JOIN LATERAL (
        SELECT e.*,
            CASE WHEN details <> '' THEN {details} END AS details, CASE WHEN content <> '' THEN {content} END AS content
        FROM audit_event AS e LEFT JOIN audit_payload AS p ON p.event_id = e.id WHERE e.id = l.event_id OFFSET 0
    ) AS e ON true
    WHERE l.log_id = %s AND l.index >= %s AND l.index < %s ORDER BY l.index""".format(
    **{
        part: f"CASE WHEN {part}_salt ~ '^[0-9a-f]+$' AND length({part}_salt) = 32"
        f" THEN encode(sha256(decode({part}_salt, 'hex') || convert_to({part}, 'UTF8')), 'hex') ELSE '' END"
        for part in ("details", "content")
    }
)
# Written with no join, since the planner can't know how full the queue is.
_STRAY = """
    SELECT id FROM audit_event AS e WHERE log_id = %(log)s AND (
        SELECT log_id = e.log_id AND index < (SELECT size FROM audit_head WHERE log_id = %(log)s)
        FROM audit_leaf WHERE event_id = e.id) IS NOT TRUE
    EXCEPT SELECT event_id FROM audit_unsealed WHERE log_id = %(log)s
    ORDER BY id LIMIT 1"""

_checked_here: dict[UUID, float] = {}


def anchor(log_id: UUID) -> Head | None:
    """Compare the log's head with its kept checkpoint, and keep the head's instead. None if the log is halted."""
    with sql.exclusively(f"audit anchor {log_id}", wait=True):
        # In this order, a head that moves meanwhile only gets further ahead.
        kept, remembered = anchors.kept(log_id), sealing.last_signed.get(log_id, "")
        head = selectors.head(log_id)
        if head.halted:
            return None
        try:
            anchors.vouch(head, kept, remembered)
        except Broken as finding:
            alarms.sound(log_id, str(finding), halt=True)
            return None
        if head.checkpoint and sealing.key_ids(head.checkpoint) != [key.id.hex() for key in signing.keys_of(log_id)]:
            with sealing.heads_held():
                if Head.objects.filter(pk=log_id, checkpoint=head.checkpoint).exists():
                    sealing.sign(head)
                    head.save(update_fields=["checkpoint"])
        if head.checkpoint != kept:
            anchors.keep(log_id, head.checkpoint)
        return head


def anchor_sealed() -> None:
    """Keep the checkpoints that this process has signed since it last did so."""
    for log_id in list(sealing.unanchored):
        sealing.unanchored.discard(log_id)
        try:
            anchor(log_id)
        except Exception:
            sealing.unanchored.add(log_id)
            raise


def known_logs() -> list[UUID]:
    """With those that a restore has made vanish."""
    return sorted(anchors.logs() | set(Log.objects.values_list("id", flat=True)))


def check(log_id: UUID, progress: Callable[[int], object] = lambda count: None) -> str:
    """Compare every event, leaf and payload with the kept checkpoint. Returns the alarm, if there is one."""
    if head := anchor(log_id):
        try:
            _compare_all(head, progress)
        except Broken as finding:
            alarms.sound(log_id, str(finding), halt=False)
        else:
            alarms.clear(log_id)
    Head.objects.filter(pk=log_id).update(checked_at=timezone.now())
    _checked_here[log_id] = time.monotonic()
    return selectors.head(log_id).alarm


def ask_for_check(log_id: UUID) -> None:
    Head.objects.filter(pk=log_id).update(checked_at=None)


def check_asked() -> None:
    """A new log is among these."""
    for log_id in Head.objects.filter(checked_at=None).values_list("log", flat=True):
        check(log_id)


def check_due() -> None:
    """A large log is checked less often, but at least daily."""
    for log_id, size, checked_at in Head.objects.values_list("log", "size", "checked_at"):
        # The database's word on when it was last checked is not enough.
        ages = [time.monotonic() - _checked_here.setdefault(log_id, time.monotonic())]
        ages.append((timezone.now() - checked_at).total_seconds() if checked_at else 0)
        if max(ages) >= max(conf.CHECK_SECONDS, min(_DAY, conf.CHECK_SECONDS * size / 500_000)):
            check(log_id)


def _compare_all(head: Head, progress: Callable[[int], object]) -> None:
    tree = merkle.Tree()
    while tree.size < head.size:
        start, end = tree.size, min(tree.size + _BATCH, head.size)
        for index, nodes, line, *columns in sql.rows(_SEALED, [head.log_id, start, end]):
            if index != tree.size:
                break
            if line is None:
                raise Broken(f"Event {index} was removed.")
            if tree.append(merkle.leaf_hash(line)) != nodes:
                raise Broken(f"Event {index} was changed: it does not match its leaf.")
            _compare_columns(index, line, columns)
        if tree.size != end:
            raise Broken(f"Event {tree.size} was removed, with its leaf.")
        progress(end - start)
    if tree.root() != anchors.tree_of(head).root():
        raise Broken("Events were rewritten, with their leaves: they no longer lead to the signed root.")
    for (event_id,) in sql.rows(_STRAY, {"log": head.log_id}):
        raise Broken(f"The event {event_id} is neither sealed nor waiting to be: it was inserted or held back.")


def _compare_columns(index: int, line: bytes, columns: list[Any]) -> None:
    *searched, details, content = columns
    try:
        event = orjson.loads(line)
        said = [True, event["id"], event["type"], datetime.fromisoformat(event["time"]), event["actor"]]
    except (ValueError, KeyError, TypeError):
        raise Broken(f"Event {index} is not an event.") from None
    if searched != [*said, event.get("call")]:
        raise Broken(f"Event {index} was changed: the columns that it is searched by do not match it.")
    if details not in (None, event.get("details_hash")) or content not in (None, event.get("content_hash")):
        raise Broken(f"The payload of event {index} was changed.")


def resume(log_id: UUID, *, actor: str, reason: str) -> str:
    """Go on from what the database now holds, under a new origin that cites the old one. Returns the new origin."""
    with sql.exclusively(f"audit anchor {log_id}", wait=True), sealing.heads_held():
        head = Head.objects.filter(pk=log_id, halted=True).first()
        if head is None:
            raise Conflict("This log is not halted, so there is nothing to resume.")
        last, suffix = anchors.kept(log_id) or head.checkpoint, new_id().hex
        origin = f"{signing.name_of(log_id)}/{suffix}"
        [(size,)] = sql.rows("SELECT coalesce(max(index) + 1, 0) FROM audit_leaf WHERE log_id = %s", [log_id])
        head.size, head.peaks = size, b"".join(proofs.tree_at(log_id, size).peaks)
        head.alarm, head.halted, head.checked_at = "", False, None
        sealing.sign(head, origin)
        head.save()
        sql.rows(
            "DELETE FROM audit_unsealed AS u USING audit_leaf AS l WHERE u.log_id = %s AND l.event_id = u.event_id",
            [log_id],
        )
        data: dict[str, Any] = {"origin": origin, "size": size, "checkpoint": last or None}
        with suppress(Broken):
            previous = Checkpoint.read(last)
            data |= {"previous_origin": previous.origin, "previous_size": previous.size}
        alarms.record_in_both(log_id, events.LOG_RESUMED, actor=actor, data=data, details={"reason": reason})
        anchors.retire(log_id, last, suffix)
        anchors.keep(log_id, head.checkpoint)
    return origin
