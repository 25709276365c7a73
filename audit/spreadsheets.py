"""CSV that a spreadsheet opens as text, and never runs."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def _inert(cell: object) -> object:
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA) or cell.startswith(("\t", "\r", "\n"))):
        return "'" + cell
    return cell


def as_csv(rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """Excel needs the byte order mark to read UTF-8. Quotes keep a cell whole where the separator is a semicolon."""
    yield b"\xef\xbb\xbf"
    remaining, text = iter(rows), io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    while True:
        for row in islice(remaining, 1000):
            writer.writerow(map(_inert, row))
            if text.tell() > 2**20:
                break
        if not text.tell():
            return
        yield text.getvalue().encode()
        text.seek(0)
        text.truncate()
