"""Giving committed events their places in their logs' trees, and signing checkpoints.

An event's statement also adds it to audit_unsealed, so it is found whenever it commits, and writers share no lock.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import IntegrityError, connection, transaction

from audit import alarms, anchors, recording, signing, sql
from audit.catalogue import log as events
from audit.models import Head
from audit.stores import StoreFailed
from audit.verify import notes
from audit.verify.errors import Broken
from audit.verify.notes import Checkpoint

BATCH = 10_000

_WAITING = """
    SELECT DISTINCT log_id FROM (
        SELECT log_id FROM audit_unsealed WHERE log_id NOT IN (SELECT log_id FROM audit_head WHERE halted)
        ORDER BY time LIMIT %s) AS oldest"""
_TAKE = """
    WITH taken AS (
        DELETE FROM audit_unsealed
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM audit_unsealed WHERE log_id = ANY (%s) ORDER BY time LIMIT %s))
        RETURNING *)
    SELECT uuid_send(log_id), uuid_send(event_id), hash FROM taken ORDER BY time, event_id"""
_ADVANCE = """
    INSERT INTO audit_head (log_id, size, peaks, checkpoint, sealed_at, alarm, halted)
    SELECT *, now(), '', false FROM unnest(%s::uuid[], %s::bigint[], %s::bytea[], %s::text[])
    ON CONFLICT (log_id) DO UPDATE
    SET size = excluded.size, peaks = excluded.peaks, checkpoint = excluded.checkpoint, sealed_at = now()"""

logger = logging.getLogger(__name__)

last_signed: dict[UUID, str] = {}
"""By this process. While the database still has the same, there is nothing to compare."""
unanchored: set[UUID] = set()


@contextmanager
def heads_held() -> Iterator[None]:
    """A transaction in which no other can move any head."""
    with transaction.atomic():
        # The queue's statistics are always out of date, and would lead to sorting all of a backlog for each batch.
        sql.rows(
            "SELECT pg_advisory_xact_lock(hashtextextended('audit heads', 0)),"
            " set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)"
        )
        yield


def seal() -> int:
    """Seal everything that is waiting, and return how many events that was."""
    total = 0
    while waiting := [log_id for (log_id,) in sql.rows(_WAITING, [BATCH])]:
        count = _seal_or_halt(waiting)
        total += count
        if count < BATCH:
            break
    return total


def _seal_or_halt(log_ids: list[UUID]) -> int:
    try:
        return _seal(log_ids)
    except IntegrityError:
        if len(log_ids) > 1:  # One damaged log must not hold up the others.
            return sum(_seal_or_halt([log_id]) for log_id in log_ids)
        alarms.sound(log_ids[0], "The database has leaves that its checkpoint does not sign.", halt=True)
        return 0


def _seal(log_ids: list[UUID]) -> int:
    with heads_held():
        stored = Head.objects.in_bulk(log_ids)
        heads = [head for log_id in log_ids if _may_grow(head := stored.get(log_id) or Head(log_id=log_id))]
        taken = sql.rows(_TAKE, [[head.log_id for head in heads], BATCH])
        by_log = defaultdict(list)
        for log, event, leaf in taken:
            by_log[log].append((event, leaf))
        grown = [head for head in heads if head.log_id.bytes in by_log]
        _grow(grown, by_log)
        for head in grown:
            sign(head)
        columns = [[getattr(head, name) for head in grown] for name in ("log_id", "size", "peaks", "checkpoint")]
        sql.rows(_ADVANCE, columns)
    for head in grown:
        last_signed[head.log_id] = head.checkpoint
        unanchored.add(head.log_id)
    return len(taken)


def _may_grow(head: Head) -> bool:
    if head.halted:
        return False
    remembered = last_signed.get(head.log_id, "")
    try:
        unchanged = remembered and remembered == head.checkpoint
        anchors.vouch(head, remembered if unchanged else anchors.kept(head.log_id), remembered)
    except Broken as finding:
        alarms.sound(head.log_id, str(finding), halt=True)
        return False
    except StoreFailed as error:
        logger.warning("Log %s waits for its kept checkpoint: %s", head.log_id, error)
        return False
    return True


def _grow(heads: list[Head], by_log: dict[bytes, list[tuple[bytes, bytes]]]) -> None:
    statement = "COPY audit_leaf (event_id, log_id, index, nodes) FROM STDIN (FORMAT BINARY)"
    with connection.wrap_database_errors, connection.connection.cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types(["bytea", "bytea", "int8", "bytea"])  # In binary, a uuid is its 16 bytes.
        for head in heads:
            tree, log = anchors.tree_of(head), head.log_id.bytes
            for event, leaf in by_log[log]:
                copy.write_row((event, log, tree.size, tree.append(leaf)))
            head.size, head.peaks = tree.size, b"".join(tree.peaks)


def sign(head: Head, origin: str = "") -> None:
    """Give the head a checkpoint from the current keys, and record it if they have changed. The caller saves it."""
    log_id, old = head.log_id, head.checkpoint
    origin = origin or (Checkpoint.read(old).origin if old else signing.name_of(log_id))
    head.checkpoint = signing.sign(log_id, Checkpoint(origin, head.size, anchors.tree_of(head).root()).text())
    if old and (before := key_ids(old)) != key_ids(head.checkpoint):
        data = {"before": before, "keys": [str(key) for key in signing.keys_of(log_id)]}
        recording.record(log_id, events.KEYS_CHANGED, actor=recording.SYSTEM, data=data)


def key_ids(note: str) -> list[str]:
    return [key_id.hex() for _, key_id, _ in notes.signatures(note)]
