"""Assembling a value, with the line of each part, from what a JSON or YAML reader finds."""

import math
from dataclasses import dataclass
from typing import Any

from registry.formats.problems import InvalidPackage
from runtime.sandbox.types import Problem

MAX_DEPTH = 90
"""Below the depth at which stored JSON is refused, since a manifest wraps what it is given."""
MAX_VALUES = 1_000_000
MAX_ALIASED_VALUES = 100_000
MAX_ALIASED_TEXT = 8 * 2**20

MERGE = object()
"""YAML's key `<<`."""
WORDS = {"true": True, "false": False, "null": None}
FENCE = "remove the Markdown fence around the file"


class Number(float):
    """It keeps its spelling for where text was meant: `version: 1.10` is not 1.1."""

    text: str


class Integer(int):
    text: str


@dataclass
class Node:
    """`line` is that of its key, if it has one."""

    line: int
    children: dict[str | int, "Node"] | None = None


@dataclass(slots=True)
class _Part:
    value: Any
    node: Node
    anchor: str | None = None
    values: int = 1
    characters: int = 0
    depth: int = 0
    key: "_Part | None" = None
    merged: list["_Part"] | None = None


class Builder:
    """It uses no recursion, and refuses whatever passes a limit."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self.done: _Part | None = None
        self._open: list[_Part] = []
        self._anchors: dict[str, _Part] = {}
        self._values = self._aliased_values = self._aliased_text = 0

    def refusal(self, line: int, message: str) -> InvalidPackage:
        return InvalidPackage([*self.problems, Problem(self.file, line, message)])

    @property
    def wants_key(self) -> bool:
        return bool(self._open) and self._open[-1].key is None and isinstance(self._open[-1].value, dict)

    def open(self, empty: Any, line: int, anchor: str | None = None) -> None:
        self._check_depth(1, line)
        self._open.append(_Part(empty, Node(line, {}), anchor, depth=1))

    def close(self) -> None:
        part = self._open.pop()
        assert part.node.children is not None
        for merged in part.merged or ():
            sources = enumerate(merged.value) if isinstance(merged.value, list) else [(None, merged.value)]
            for index, source in sources:
                if not isinstance(source, dict):
                    raise self.refusal(merged.node.line, '"<<" can merge only maps')
                node: Any = merged.node if index is None else (merged.node.children or {})[index]
                for key in source:
                    part.value.setdefault(key, source[key])
                    part.node.children.setdefault(key, node.children[key])
        self._add(part)

    def scalar(self, value: Any, line: int, anchor: str | None = None) -> None:
        self._add(_Part(value, Node(line), anchor, characters=len(value) if isinstance(value, str) else 0))

    def number(self, text: str, line: int) -> int | float:
        number: Number | Integer
        try:
            if text.lstrip("+-").isdigit() or text[:2] in ("0o", "0x"):
                number = Integer(text, 0 if text[:2] in ("0o", "0x") else 10)
                if str(number) == text:
                    return int(number)
            elif not math.isfinite(number := Number(text)):
                raise ValueError
        except ValueError:
            raise self.refusal(
                line, f"the number {text[:40]} is out of range: if it is text, put it in quotes"
            ) from None
        number.text = text
        return number

    def alias(self, anchor: str, line: int) -> None:
        if (part := self._anchors.get(anchor)) is None:
            raise self.refusal(line, f"*{anchor} refers to no finished anchor")
        self._aliased_values += part.values
        self._aliased_text += part.characters
        if self._aliased_values > MAX_ALIASED_VALUES or self._aliased_text > MAX_ALIASED_TEXT:
            limit = f"{MAX_ALIASED_VALUES:,} values or {MAX_ALIASED_TEXT // 2**20} MiB"
            raise self.refusal(line, f"the aliases expand to more than {limit}")
        self._check_depth(part.depth, line)
        self._add(_Part(part.value, Node(line, part.node.children), None, part.values, part.characters, part.depth))

    def _check_depth(self, more: int, line: int) -> None:
        if len(self._open) + more > MAX_DEPTH:
            raise self.refusal(line, f"this is nested more than {MAX_DEPTH} levels deep")

    def _add(self, part: _Part) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self.refusal(part.node.line, f"the file has more than {MAX_VALUES:,} keys and values")
        if part.anchor:
            self._anchors[part.anchor] = part
        if not self._open:
            if self.done is not None and part.value is not None:
                raise self.refusal(part.node.line, "a second YAML document starts here; only one is allowed")
            self.done = self.done or (None if part.value is None else part)
            return
        holder = self._open[-1]
        holder.values += part.values
        holder.characters += part.characters
        holder.depth = max(holder.depth, part.depth + 1)
        children: Any = holder.node.children
        if isinstance(holder.value, list):
            children[len(holder.value)] = part.node
            holder.value.append(part.value)
        elif holder.key is None:
            if not isinstance(part.value, str) and part.value is not MERGE:
                raise self.refusal(part.node.line, "a key must be text: put quotes around a value that starts with {")
            holder.key = part
        else:
            key, line, holder.key = holder.key.value, holder.key.node.line, None
            if key is MERGE:
                holder.merged = [*(holder.merged or ()), part]
                return
            if key in holder.value:
                message = f'the key "{key}" is given twice, first on line {children[key].line}'
                self.problems.append(Problem(self.file, line, message))
            holder.value[key] = part.value
            children[key] = Node(line, part.node.children)
