"""Traces a position in the code that ran back to the author's own file and line."""

import bisect
import posixpath
from collections import Counter, defaultdict
from functools import lru_cache

import orjson

from runtime.sandbox.js import lexer

_DIGITS = {
    digit: value for value, digit in enumerate("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
}
_MOST_NARROWINGS = 12


class Alignment:
    """Lines up TypeScript with the JavaScript made from it, for which the transform gives no source map.

    A word that occurs equally often in both texts pairs up in order. The nearest such pairs around a position narrow
    both texts to a window, in which more words occur equally often, and so on until the position's own word does.
    """

    def __init__(self, original: str, generated: str) -> None:
        self._original, self._generated = original, generated
        self._before, self._after = lexer.words(original), lexer.words(generated)

    def line(self, line: int, column: int) -> int | None:
        before, after = self._before, self._after
        if not before or not after:
            return None
        start = sum(map(len, self._generated.split("\n")[: line - 1])) + line - 1
        target = bisect.bisect_right(after, start + column - 1, key=lambda word: word[1]) - 1
        if target < 0 or after[target][1] < start:
            target = min(target + 1, len(after) - 1)
        (low, high), (first, last) = (0, len(before)), (0, len(after))
        for _ in range(_MOST_NARROWINGS):
            pairs = self._pairs(range(low, high), range(first, last))
            if target in pairs:
                return self._line_of(pairs[target])
            if not pairs:
                break
            if (previous := max((index for index in pairs if index < target), default=None)) is not None:
                low, first = pairs[previous] + 1, previous + 1
            if (following := min((index for index in pairs if index > target), default=None)) is not None:
                high, last = pairs[following], following
        same = (index for index in range(low, high) if before[index][0] == after[target][0])
        return self._line_of(next(same, min(low, len(before) - 1)))

    def _pairs(self, before: range, after: range) -> dict[int, int]:
        places = defaultdict(list)
        for index in reversed(before):
            places[self._before[index][0]].append(index)
        counts = Counter(self._after[index][0] for index in after)
        even = {word for word, count in counts.items() if count == len(places[word])}
        return {index: places[word].pop() for index in after if (word := self._after[index][0]) in even}

    def _line_of(self, index: int) -> int:
        return self._original.count("\n", 0, self._before[index][1]) + 1


@lru_cache(maxsize=16384)
def _fields(segment: str) -> tuple[int, ...]:
    fields, value, shift = [], 0, 0
    for digit in map(_DIGITS.__getitem__, segment[:40]):
        value |= (digit & 31) << shift
        shift += 5
        if digit < 32:
            fields.append(-(value >> 1) if value & 1 else value >> 1)
            value = shift = 0
    return (*fields, 0, 0, 0)[:3]


class SourceMap:
    """An ECMA-426 source map. Raises `ValueError`, `LookupError`, `TypeError` or `AttributeError` for a broken one."""

    def __init__(self, document: bytes, folder: str) -> None:
        parsed = orjson.loads(document)
        self._sources = [posixpath.normpath(posixpath.join(folder, source)) for source in parsed["sources"]]
        self._lines: list[str] = parsed["mappings"].split(";")
        self._starts = []
        source = line = 0
        for mappings in self._lines:
            self._starts.append((source, line))
            for _, source_step, line_step in map(_fields, mappings.split(",")):
                source, line = source + source_step, line + line_step

    def find(self, line: int, column: int) -> tuple[str, int] | None:
        if not 0 < line <= len(self._lines) or not self._lines[line - 1]:
            return None
        (source, original), position = self._starts[line - 1], 0
        for index, (step, source_step, line_step) in enumerate(map(_fields, self._lines[line - 1].split(","))):
            position += step
            if index and position >= column:
                break
            source, original = source + source_step, original + line_step
        return (self._sources[source], original + 1) if 0 <= source < len(self._sources) else None
