"""Proofs from the stored tree. Each takes one query, however large the log."""

from collections.abc import Sequence
from uuid import UUID

from audit import sql
from audit.verify import merkle
from audit.verify.merkle import HASH_BYTES, Span
from foundation.errors import Conflict


class MissingLeaf(Conflict):
    code = "log_damaged"


def hashes(log_id: UUID, spans: Sequence[Span]) -> list[bytes]:
    """The hash of each of these nodes."""
    pieces = [merkle.perfect_spans(*span) for span in spans]
    wanted = {end - 1 for piece in pieces for _, end in piece}
    query = "SELECT index, nodes FROM audit_leaf WHERE log_id = %s AND index = ANY (%s::bigint[])"
    stored = dict(sql.rows(query, [log_id, list(wanted)]))
    if missing := wanted - stored.keys():
        raise MissingLeaf(f"Leaf {min(missing)} is missing from the database.")

    def perfect(start: int, end: int) -> bytes:
        level = (end - start).bit_length() - 1
        return bytes(stored[end - 1][level * HASH_BYTES : (level + 1) * HASH_BYTES])

    return [merkle.fold([perfect(*span) for span in piece]) for piece in pieces]


def tree_at(log_id: UUID, size: int) -> merkle.Tree:
    return merkle.Tree(size, hashes(log_id, merkle.perfect_spans(0, size)))


def inclusions(log_id: UUID, indexes: Sequence[int], size: int) -> list[list[bytes]]:
    paths = [merkle.inclusion_spans(index, size) for index in indexes]
    found = iter(hashes(log_id, [span for path in paths for span in path]))
    return [[next(found) for _ in path] for path in paths]


def consistency(log_id: UUID, old: int, size: int) -> list[bytes]:
    return hashes(log_id, merkle.consistency_spans(old, size))
