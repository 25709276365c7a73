"""The Merkle tree of RFC 6962, and its proofs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

HASH_BYTES = 32

Span = tuple[int, int]
"""The leaves from one index up to, and not including, another."""


def leaf_hash(line: bytes) -> bytes:
    return sha256(b"\0" + line).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def fold(peaks: Sequence[bytes]) -> bytes:
    """The root over adjacent perfect subtrees, largest first."""
    if not peaks:
        return sha256().digest()
    root = peaks[-1]
    for peak in reversed(peaks[:-1]):
        root = node_hash(peak, root)
    return root


def perfect_spans(start: int, end: int) -> list[Span]:
    """The perfect subtrees that make up one node of a tree, largest first."""
    spans = []
    while start < end:
        width = 1 << (end - start).bit_length() - 1
        spans.append((start, start + width))
        start += width
    return spans


@dataclass
class Tree:
    """As much of a tree as it takes to grow it: the roots of its perfect subtrees."""

    size: int = 0
    peaks: list[bytes] = field(default_factory=list)

    def append(self, leaf: bytes) -> bytes:
        """Returns the hashes of the perfect subtrees that end with this leaf, from the leaf itself upward."""
        node = nodes = leaf
        size = self.size
        while size & 1:
            node = sha256(b"\1" + self.peaks.pop() + node).digest()
            nodes += node
            size >>= 1
        self.peaks.append(node)
        self.size += 1
        return nodes

    def extend(self, leaves: Iterable[bytes]) -> None:
        for leaf in leaves:
            self.append(leaf)

    def root(self) -> bytes:
        return fold(self.peaks)


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The nodes of a leaf's audit path, from the leaf upward."""
    start, end, spans = 0, size, []
    while end - start > 1:
        middle = _split(start, end)
        if index < middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    return spans[::-1]


def consistency_spans(old: int, size: int) -> list[Span]:
    """The nodes that prove that the tree of `size` leaves extends the tree of `old` leaves."""
    if not 0 < old < size:
        return []
    start, end, spans = 0, size, []
    while end != old:
        middle = _split(start, end)
        if old <= middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    if start:
        spans.append((start, end))
    return spans[::-1]


def is_included(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    if not 0 <= index < size or any(len(node) != HASH_BYTES for node in (leaf, *proof)):
        return False
    spans = inclusion_spans(index, size)
    if len(spans) != len(proof):
        return False
    for (start, _), sibling in zip(spans, proof, strict=True):
        leaf = node_hash(leaf, sibling) if start > index else node_hash(sibling, leaf)
    return leaf == root


def is_consistent(old: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    """As in RFC 6962, there is no proof from an empty tree."""
    spans = consistency_spans(old, size)
    if not 0 < old <= size or len(spans) != len(proof) or any(len(node) != HASH_BYTES for node in proof):
        return False
    path = list(zip(spans, proof, strict=True))
    before = after = path.pop(0)[1] if path and spans[0][1] == old else old_root
    for (start, _), node in path:
        if start >= old:
            after = node_hash(after, node)
        else:
            before, after = node_hash(node, before), node_hash(node, after)
    return before == old_root and after == root
