"""Finds secret values, in their common spellings, and takes them out of what leaves the sandbox."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from urllib.parse import quote, quote_plus, unquote, urlsplit

import orjson

MARK = "[redacted]"

_SHORTEST_PART = 6
"""A shorter encoding or piece of a value would match by chance, and spoil innocent text."""
_JSON_SCALAR = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[-0-9][-+.0-9eE]*+')
_PERCENT = re.compile("%[0-9A-F]{2}")


def url_parts(value: str) -> list[str]:
    """What is secret in a value that is a URL: everything but its scheme and host."""
    if "://" not in value:
        return []
    try:
        url = urlsplit(value.strip())
    except ValueError:
        return []
    parts = [url.path.rstrip("/"), url.query, url.password or url.username or ""]
    return [
        spelling for part in parts if part for spelling in (part, unquote(part), quote(part, safe="/%:@=&+,;!$'()*"))
    ]


def _encodings(value: str) -> Iterator[str]:
    data = value.encode(errors="replace")
    yield from (data.hex(), data.hex().upper(), data.decode("latin-1"))
    for offset, skipped in enumerate((0, 2, 3)):
        # Inside longer text a value starts at any of three offsets, and its edges mix with its neighbours' bits.
        whole = base64.b64encode(bytes(offset) + data).decode()
        for text in (whole[skipped:], whole[skipped:].rstrip("="), whole[skipped : (offset + len(data)) * 4 // 3]):
            yield from (text, text.replace("+", "-").replace("/", "_"))
            yield text.replace("+", "%2B").replace("/", "%2F").replace("=", "%3D")
    if value.isascii() and value.replace("_", "").replace("-", "").isalnum():
        return
    quoted = [quote(data, safe) for safe in ("", "/", "!'()*", "!#$&'()*+,/:;=?@", "!$%&()*+,/:;=?@[\\]^`{|}")]
    for text in [*quoted, quote_plus(data), quote_plus(data, "*").replace("~", "%7E")]:
        yield from (text, _PERCENT.sub(lambda escape: escape[0].lower(), text))
    for text in (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
        yield from (text, text.replace("/", "\\/"), json.dumps(text, ensure_ascii=False)[1:-1])
        yield text.replace("&", "\\u0026").replace("<", "\\u003c").replace(">", "\\u003e")
    yield from (repr(value)[1:-1], repr(data)[2:-1])


class Redactor:
    def __init__(self, values: Iterable[str]) -> None:
        self._values = [value for value in values if value.strip()]

    @cached_property
    def _spellings(self) -> list[bytes]:
        """Longest first, so that a value which contains another goes whole."""
        found = set()
        for value in {*self._values, *map(str.strip, self._values)}:
            found.add(value)
            found.update(text for text in _encodings(value) if len(text) >= _SHORTEST_PART)
            found.update(part for part in url_parts(value) if len(part) >= _SHORTEST_PART)
        return sorted((text.encode(errors="replace") for text in found), key=len, reverse=True)

    @property
    def longest(self) -> int:
        return len(self._spellings[0]) if self._values else 0

    def finds(self, data: bytes) -> bool:
        return bool(self._values) and any(map(data.__contains__, self._spellings))

    def data(self, data: bytes) -> bytes:
        return _replace(data, self._spellings) if self._values else data

    def text(self, text: str) -> str:
        """The result can be stored anywhere: it has no NUL and no lone surrogate."""
        return self.data(text.encode(errors="replace")).decode(errors="replace").replace("\0", "\\0")

    def path(self, path: str) -> str:
        """For a request's path, where even a short path of a secret URL is hidden."""
        for value in self._values:
            for part in url_parts(value):
                if part.startswith("/") and path.startswith(part):
                    path = "/" + MARK + path.removeprefix(part)
        return self.text(path)

    def json(self, document: bytes) -> bytes:
        """Keeps a valid document valid, and leaves every byte alone outside the strings and numbers that it changes."""
        if not self._values:
            return document
        present = [text for text in self._spellings if text in document]
        if b"\\" in document:
            try:  # written out again, each string has one spelling, whatever escapes the guest chose
                plain = orjson.dumps(orjson.loads(document))
                present = [text for text in self._spellings if text in present or _escaped(text) in plain]
            except orjson.JSONEncodeError:  # too deep for it
                present = self._spellings
        if not present:
            return document

        def clean(scalar: re.Match[bytes]) -> bytes:
            token = scalar[0]
            content = json.loads(token).encode() if b"\\" in token else token.strip(b'"')
            cleaned = _replace(content, present)
            return token if cleaned == content else b'"%b"' % _escaped(cleaned)

        return _JSON_SCALAR.sub(clean, document)


def _escaped(text: bytes) -> bytes:
    return json.dumps(text.decode(errors="replace"), ensure_ascii=False)[1:-1].encode()


def _replace(data: bytes, spellings: list[bytes]) -> bytes:
    present = [text for text in spellings if text in data]
    if len(present) < 2:
        return data.replace(present[0], MARK.encode()) if present else data
    # Blank out every match first: values may overlap, or be part of the mark itself.
    covered = bytearray(len(data))
    for text in present:
        start, ones = data.find(text), b"\1" * len(text)
        while start >= 0:
            covered[start : start + len(text)] = ones
            start = data.find(text, start + len(text))
    return MARK.encode().join(
        [b""] * covered[0] + [data[slice(*run.span())] for run in re.finditer(b"\0+", covered)] + [b""] * covered[-1]
    )
