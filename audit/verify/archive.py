"""Checking one export, in one pass and in little memory."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import orjson

from audit.verify import merkle, notes
from audit.verify.errors import Broken
from audit.verify.notes import Checkpoint, Key
from audit.verify.payloads import check_payload

FORMAT = "toolcrib export 1"
MANIFEST, SIGNATURE, CHECKPOINT = "manifest.json", "manifest.sig", "checkpoint"
EVENTS, PAYLOADS, FINGERPRINTS = "events.jsonl", "payloads.jsonl", "fingerprints"
FINGERPRINT_BYTES = 8
MAX_LINE_BYTES = 64 * 2**20
_BLOCK = 2**18

Progress = Callable[[int], object]
"""Told how many more events are done."""


@dataclass(frozen=True)
class Export:
    """An export whose manifest and checkpoint are known to be signed."""

    path: Path
    manifest: dict[str, Any]
    digest: str
    checkpoint: Checkpoint

    @property
    def start(self) -> int:
        return int(self.manifest["start"])

    @property
    def end(self) -> int:
        return int(self.manifest["end"])

    def tree_before(self) -> merkle.Tree:
        return merkle.Tree(self.start, notes.decode_all(self.manifest["before"]))


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (BadZipFile, zlib.error, EOFError, UnicodeDecodeError, RuntimeError, OSError) as error:
        raise Broken(f"{path.name}: The ZIP file is damaged or cut short ({error}).") from None
    except Broken as error:
        raise Broken(f"{path.name}: {error}") from None


def _small(archive: ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise Broken(f"{name} is missing.")
    with archive.open(name) as file:
        return file.read(_BLOCK)


def _check_digest(manifest: dict[str, Any], name: str, digest: str) -> None:
    if digest != manifest["files"][name]:
        raise Broken(f"{name} does not have the digest that the manifest gives.")


def open_export(path: Path, keys: Sequence[Key]) -> Export:
    with _opened(path) as archive:
        document, note = _small(archive, MANIFEST), _small(archive, CHECKPOINT)
        notes.check_statement(_small(archive, SIGNATURE).decode(), FORMAT, document, keys, MANIFEST)
        manifest, checkpoint = orjson.loads(document), Checkpoint.open(note.decode(), keys)
        _check_digest(manifest, CHECKPOINT, sha256(note).hexdigest())
        present = archive.namelist()
        for name in (MANIFEST, SIGNATURE, *manifest["files"]):
            if name not in present:
                raise Broken(f"{name} is missing.")
            present.remove(name)
        if present:
            raise Broken(f"{present[0]!a} was added: the manifest does not account for it.")
        return Export(path, manifest, sha256(document).hexdigest(), checkpoint)


def _batches(archive: ZipFile, name: str, digest: Any) -> Iterator[list[bytes]]:
    """A file's lines, a block at a time."""
    with archive.open(name) as file:
        while block := file.read(_BLOCK):
            rest = file.readline(MAX_LINE_BYTES)
            if len(rest) >= MAX_LINE_BYTES:  # zipfile may give a little more than it was asked for.
                raise Broken(f"{name} has a line of more than {MAX_LINE_BYTES} bytes.")
            block += rest
            digest.update(block)
            yield block.removesuffix(b"\n").split(b"\n")


def _payloads(archive: ZipFile, digest: Any) -> Iterator[dict[str, Any]]:
    if PAYLOADS in archive.namelist():
        yield from map(orjson.loads, chain.from_iterable(_batches(archive, PAYLOADS, digest)))


def check_export(export: Export, progress: Progress, root_at: int | None = None) -> tuple[merkle.Tree, bytes | None]:
    """Returns the tree at the export's end, and its root at the size `root_at` if the export passes through that."""
    tree = export.tree_before()
    seen = tree.root() if root_at == tree.size else None
    digests = {name: sha256() for name in (EVENTS, PAYLOADS, FINGERPRINTS)}
    with _opened(export.path) as archive, archive.open(FINGERPRINTS) as fingerprints:
        payloads = _Payloads(_payloads(archive, digests[PAYLOADS]))
        for lines in _batches(archive, EVENTS, digests[EVENTS]):
            leaves = [sha256(b"\0" + line).digest() for line in lines]
            expected = fingerprints.read(FINGERPRINT_BYTES * len(leaves))
            digests[FINGERPRINTS].update(expected)
            if expected != b"".join([leaf[:FINGERPRINT_BYTES] for leaf in leaves]):
                raise Broken(_first_difference(archive, export))
            payloads.check(lines, tree.size)
            if root_at is not None and 0 < (ahead := root_at - tree.size) <= len(leaves):
                tree.extend(leaves[:ahead])
                seen, leaves = tree.root(), leaves[ahead:]
            tree.extend(leaves)
            progress(len(lines))
        if tree.size != export.end or fingerprints.read(1):
            raise Broken(_first_difference(archive, export))
        payloads.finish()
        for name in sorted(digests.keys() & export.manifest["files"].keys()):
            _check_digest(export.manifest, name, digests[name].hexdigest())
        signed, proof = export.checkpoint, notes.decode_all(export.manifest["after"])
        if tree.size and not merkle.is_consistent(tree.size, tree.root(), signed.size, signed.root, proof):
            raise Broken("The events do not lead to the checkpoint's root: they were changed before the export.")
    return tree, seen


class _Payloads:
    """Walks the payloads in step with the events."""

    def __init__(self, entries: Iterator[dict[str, Any]]) -> None:
        self._entries = entries
        self._waiting: list[dict[str, Any]] = []
        self._line = 1
        self._last = -1

    def check(self, lines: list[bytes], first: int) -> None:
        entries, self._waiting = chain(self._waiting, self._entries), []
        try:
            for entry in entries:
                index = entry["index"]
                if index >= first + len(lines):
                    self._waiting = [entry]
                    return
                if index < first or index <= self._last:
                    raise Broken(f"{PAYLOADS}, line {self._line}: The payload of event {index} is out of order.")
                check_payload(orjson.loads(lines[index - first]), entry, index)
                self._line, self._last = self._line + 1, index
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Broken(f"{PAYLOADS}, line {self._line}: This is not a payload.") from None

    def finish(self) -> None:
        self.check([], self._last + 1)
        if self._waiting:
            raise Broken(f"{PAYLOADS}, line {self._line}: This payload has no event in the export.")


def _first_difference(archive: ZipFile, export: Export) -> str:
    """A root says only that something differs. The signed fingerprints say where, and what became of the event."""

    def expected() -> Iterator[bytes]:
        with archive.open(FINGERPRINTS) as file:
            while block := file.read(_BLOCK):
                digest.update(block)
                yield from (block[at : at + FINGERPRINT_BYTES] for at in range(0, len(block), FINGERPRINT_BYTES))

    def found() -> Iterator[bytes]:
        lines = chain.from_iterable(_batches(archive, EVENTS, sha256()))
        return (merkle.leaf_hash(line)[:FINGERPRINT_BYTES] for line in lines)

    digest = sha256()
    count = sum(1 for _ in expected())
    _check_digest(export.manifest, FINGERPRINTS, digest.hexdigest())
    wanted, given = expected(), found()
    at, want, got = 0, next(wanted, None), next(given, None)
    while want == got and want is not None:
        at, want, got = at + 1, next(wanted, None), next(given, None)
    index, place = export.start + at, f"{EVENTS}, line {at + 1}"
    if got is None:
        return f"{place}: The tail was cut. Events {index} to {export.start + count - 1} are missing."
    if want is None:
        return f"{place}: This line was inserted after the last event."
    comes_later, belongs_later = want in given, got in wanted
    if comes_later and belongs_later:
        return f"{place}: The events were reordered. Event {index} belongs here, and comes later."
    if comes_later:
        return f"{place}: This line was inserted before event {index}."
    if belongs_later:
        return f"{place}: Event {index} was removed."
    return f"{place}: Event {index} was edited."
