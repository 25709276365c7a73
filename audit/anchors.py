"""Each log's last checkpoint, kept outside the database. A head that does not extend it is never signed on from."""

import io
from contextlib import closing, suppress
from uuid import UUID

from audit import conf, proofs, signing
from audit.models import Head
from audit.stores import Store, StoreFailed, store_at
from audit.verify import merkle
from audit.verify.errors import Broken
from audit.verify.merkle import HASH_BYTES
from audit.verify.notes import Checkpoint


def _store() -> Store:
    return store_at(conf.CHECKPOINT_STORE)


def kept(log_id: UUID) -> str:
    """Empty if none has been kept."""
    try:
        file = _store().open(str(log_id))
        if file is None:
            return ""
        with closing(file):
            return file.read(2**16).decode(errors="replace")
    except Exception as error:
        raise StoreFailed(error) from error


def keep(log_id: UUID, note: str) -> None:
    _store().put(str(log_id), io.BytesIO(note.encode()), replace=True)


def retire(log_id: UUID, note: str, name: str) -> None:
    _store().put(f"retired/{log_id}-{name}", io.BytesIO(note.encode()))


def logs() -> set[UUID]:
    found = set()
    for name in _store().names():
        with suppress(ValueError):
            found.add(UUID(name))
    return found


def tree_of(head: Head) -> merkle.Tree:
    peaks = bytes(head.peaks)
    return merkle.Tree(head.size, [peaks[at : at + HASH_BYTES] for at in range(0, len(peaks), HASH_BYTES)])


def vouch(head: Head, anchor: str, *others: str) -> Checkpoint:
    """The head's checkpoint, if it is ours and extends `anchor` and any `others` of its origin. Otherwise Broken."""
    log_id, tree = head.log_id, tree_of(head)
    if not head.checkpoint:
        current = Checkpoint(signing.name_of(log_id), 0, merkle.fold([]))
    elif head.checkpoint == anchor:  # Whoever signed it: the key may since have been lost or withdrawn.
        current = Checkpoint.read(anchor)
    else:
        current = Checkpoint.open(head.checkpoint, signing.keys_of(log_id), "the database's checkpoint")
    if (tree.size, len(tree.peaks), tree.root()) != (current.size, current.size.bit_count(), current.root):
        raise Broken("The head of the tree is not the one that its checkpoint signs.")
    if anchor:
        last = Checkpoint.read(anchor, "The kept checkpoint")
        if last.origin != current.origin:
            raise Broken(
                "The database was rolled back, or the log was resumed with another checkpoint store. "
                f"Its origin is {current.origin} in the database, and {last.origin} in this store."
            )
        _require_extension(log_id, last, current)
    for other in map(Checkpoint.read, filter(None, others)):
        if other.origin == current.origin:
            _require_extension(log_id, other, current)
    return current


def _require_extension(log_id: UUID, last: Checkpoint, current: Checkpoint) -> None:
    if last.size > current.size:
        raise Broken(f"The database was rolled back: it has {current.size} sealed events, and {last.size} were signed.")
    try:
        proof = proofs.consistency(log_id, last.size, current.size)
    except proofs.MissingLeaf as error:
        raise Broken(error.message) from None
    if last.size and not merkle.is_consistent(last.size, last.root, current.size, current.root, proof):
        raise Broken(f"The log has forked: its first {last.size} events are not the ones that were signed.")
