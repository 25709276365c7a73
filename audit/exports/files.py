"""An export's file, in each format."""

from collections.abc import Iterator, Sequence
from itertools import chain

import orjson

from audit.exports import zipped
from audit.exports.entries import Entry, batches
from audit.exports.ocsf import to_ocsf
from audit.models import Export, Format
from audit.spreadsheets import as_csv
from audit.verify.archive import Progress
from audit.verify.notes import Checkpoint

SUFFIXES: dict[str, str] = {Format.ZIP: "zip", Format.OCSF: "ocsf.jsonl", Format.CSV: "csv"}
MEDIA_TYPES: dict[str, str] = {
    Format.ZIP: "application/zip",
    Format.OCSF: "application/jsonl",
    Format.CSV: "text/csv; charset=utf-8",
}
_COLUMNS = ("index", "id", "time", "type", "actor", "on_behalf_of", "call", "data", "details", "content")


def write(export: Export, form: str, progress: Progress = lambda count: None) -> Iterator[bytes]:
    if form == Format.ZIP:
        return zipped.write(export, progress)
    entries = _entries(export, progress)
    if form == Format.CSV:
        return as_csv(chain([_COLUMNS], map(_csv_row, chain.from_iterable(entries))))
    origin = Checkpoint.read(export.checkpoint).origin
    return (b"".join([_ocsf_line(entry, origin) for entry in batch]) for batch in entries)


def _entries(export: Export, progress: Progress) -> Iterator[list[Entry]]:
    for batch in batches(export, lines=True, payloads=export.payloads):
        yield [entry for entry in batch if entry.line]
        progress(len(batch))


def _csv_row(entry: Entry) -> Sequence[object]:
    event = orjson.loads(entry.line)
    named = [event.get(column, "") for column in _COLUMNS[1:7]]
    return [entry.at, *named, orjson.dumps(event["data"]).decode(), entry.details, entry.content]


def _ocsf_line(entry: Entry, origin: str) -> bytes:
    payload = {part: orjson.Fragment(text) for part in ("details", "content") if (text := getattr(entry, part))}
    return orjson.dumps(to_ocsf(orjson.loads(entry.line), entry.at, origin, payload), option=orjson.OPT_APPEND_NEWLINE)
