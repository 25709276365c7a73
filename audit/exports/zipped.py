"""The verifiable form of an export, written as a stream."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from hashlib import sha256
from zipfile import ZIP_DEFLATED, ZipFile

import orjson

from audit import proofs, signing
from audit.exports.entries import Entry, batches
from audit.models import Export, Payloads
from audit.verify import archive, notes
from audit.verify.archive import Progress
from audit.verify.notes import Checkpoint


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self._written: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._written.append(data)
        return len(data)

    def drain(self) -> bytes:
        written, self._written = self._written, []
        return b"".join(written)


def _payload_line(entry: Entry) -> bytes:
    parts: dict[str, object] = {"index": entry.at}
    if entry.details:
        parts |= {"details_salt": entry.details_salt, "details": entry.details}
    if entry.content:
        parts |= {"content_salt": entry.content_salt, "content": entry.content}
    return orjson.dumps(parts, option=orjson.OPT_APPEND_NEWLINE)


def _manifest(export: Export, files: dict[str, str]) -> bytes:
    checkpoint, end = Checkpoint.read(export.checkpoint), export.end or 0
    manifest = {
        "format": archive.FORMAT,
        "id": export.id,
        "origin": checkpoint.origin,
        "time": export.created_at,
        "start": export.start,
        "end": end,
        "payloads": str(export.payloads),
        "files": files,
        "series": export.schedule_id,
        "sequence": export.sequence,
        "previous": export.previous or None,
        "before": list(map(notes.encode, proofs.tree_at(export.log_id, export.start).peaks)),
        "after": list(map(notes.encode, proofs.consistency(export.log_id, end, checkpoint.size))),
    }
    return orjson.dumps(manifest, option=orjson.OPT_INDENT_2 | orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE)


def write(export: Export, progress: Progress) -> Iterator[bytes]:
    """At the end, `export.digest` is the manifest's."""
    pipe = _Pipe()
    digests: dict[str, str] = {}

    def member(name: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
        digest = sha256()
        with zipped.open(name, "w", force_zip64=name.endswith(".jsonl")) as file:
            for block in blocks:
                digest.update(block)
                file.write(block)
                yield pipe.drain()
        digests[name] = digest.hexdigest()

    def events() -> Iterator[bytes]:
        for batch in batches(export, lines=True, payloads=Payloads.NONE):
            # From the leaves, so that the verifier can name an event that was changed in the database.
            fingerprints.write(b"".join([entry.leaf[: archive.FINGERPRINT_BYTES] for entry in batch]))
            yield b"".join([entry.line + b"\n" for entry in batch if entry.line])
            progress(len(batch))

    def payloads() -> Iterator[bytes]:
        for batch in batches(export, lines=False, payloads=export.payloads):
            yield b"".join([_payload_line(entry) for entry in batch if entry.details or entry.content])

    with ZipFile(pipe, "w", ZIP_DEFLATED, compresslevel=1) as zipped, tempfile.TemporaryFile() as fingerprints:
        yield from member(archive.CHECKPOINT, [export.checkpoint.encode()])
        yield from member(archive.EVENTS, events())
        fingerprints.seek(0)
        yield from member(archive.FINGERPRINTS, iter(lambda: fingerprints.read(2**20), b""))
        if export.payloads != Payloads.NONE:
            yield from member(archive.PAYLOADS, payloads())
        manifest = _manifest(export, dict(digests))
        yield from member(archive.MANIFEST, [manifest])
        signature = signing.sign(export.log_id, notes.statement(archive.FORMAT, manifest))
        yield from member(archive.SIGNATURE, [signature.encode()])
    export.digest = digests[archive.MANIFEST]
    yield pipe.drain()
