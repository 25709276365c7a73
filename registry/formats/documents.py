"""JSON and YAML files, read as plain JSON values that can tell the line of any part."""

import json
import math
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import yaml

from registry.formats.problems import InvalidPackage
from runtime.sandbox.types import Problem

MAX_DEPTH = 90
"""Below the depth at which stored JSON is refused, since a manifest wraps what it is given."""
MAX_VALUES = 1_000_000
MAX_ALIASED_VALUES = 100_000
MAX_ALIASED_TEXT = 8 * 2**20
MAX_SECONDS = 120

Place = tuple[str | int, ...]


class Number(float):
    """It keeps its spelling for where text was meant: `version: 1.10` is not 1.1."""

    text: str


class Integer(int):
    text: str


def plain(value: Any) -> Any:
    """A copy with ordinary numbers, which is what the schema validator takes."""
    return json.loads(json.dumps(value))


@dataclass
class Node:
    """`line` is that of its key, if it has one."""

    line: int
    children: dict[str | int, "Node"] | None = None


@dataclass
class Document:
    file: str
    value: Any
    root: Node | None = None
    problems: list[Problem] = field(default_factory=list)
    _opened: float = field(default_factory=time.monotonic)

    def check_time(self) -> None:
        """Call it before each costly step: each has its own limit, but a manifest can ask for thousands."""
        if time.monotonic() - self._opened > MAX_SECONDS:
            self.report((), f"checking the package takes longer than {MAX_SECONDS} seconds: split it")
            raise InvalidPackage(self.problems)

    def line(self, place: Iterable[str | int]) -> int | None:
        """The line of that part, or of the nearest that holds it."""
        if (node := self.root) is None:
            return None
        for step in place:
            if not node.children or step not in node.children:
                break
            node = node.children[step]
        return node.line

    def report(self, place: Place, message: str) -> None:
        named = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in place).removeprefix(".")
        self.problems.append(Problem(self.file, self.line(place), f"{named}: {message}" if named else message))


def load(file: str, data: bytes) -> Document:
    """Raises `InvalidPackage` if there is no value to give."""
    builder = _Builder(file)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise builder.refusal(line, "this is not UTF-8 text: save the file as UTF-8") from None
    if "\0" in text:
        raise builder.refusal(1, "this is not UTF-8 text, since it holds NUL bytes: save the file as UTF-8")
    if file.lower().endswith(".json") or _is_json(text):
        _read_json(text, builder)
    else:
        _read_yaml(text, builder)
    if builder.done is None or not isinstance(builder.done.value, dict):
        raise builder.refusal(1, "the file is empty" if builder.done is None else "expected keys and their values")
    return Document(file, builder.done.value, builder.done.node, builder.problems)


def _is_json(text: str) -> bool:
    """YAML parsers misread some JSON, such as escaped surrogate pairs."""
    try:
        return text.lstrip().startswith("{") and isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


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


class _Builder:
    """Assembles a value from a parser's events, without recursion and within the limits."""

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
            if not isinstance(part.value, str) and part.value is not _MERGE:
                raise self.refusal(part.node.line, "a key must be text: put quotes around a value that starts with {")
            holder.key = part
        else:
            key, line, holder.key = holder.key.value, holder.key.node.line, None
            if key is _MERGE:
                holder.merged = [*(holder.merged or ()), part]
                return
            if key in holder.value:
                message = f'the key "{key}" is given twice, first on line {children[key].line}'
                self.problems.append(Problem(self.file, line, message))
            holder.value[key] = part.value
            children[key] = Node(line, part.node.children)


_MERGE = object()
_JSON_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_JSON_WORDS = {"true": True, "false": False, "null": None}


def _read_json(text: str, builder: _Builder) -> None:
    if not text.strip():
        return
    try:
        json.loads(text, parse_int=len, parse_float=len, object_pairs_hook=len)
    except json.JSONDecodeError as error:
        hint = _json_hint(text[: error.pos].rstrip()[-1:], text[error.pos : error.pos + 1])
        raise builder.refusal(error.lineno, f"this is not valid JSON: {error.msg}{hint}") from None
    except RecursionError:
        raise builder.refusal(1, f"this is nested more than {MAX_DEPTH} levels deep") from None
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match.group()
        if token[0] == '"':
            builder.scalar(_json_string(token, line, builder) if "\\" in token else token[1:-1], line)
        elif token == "\n":
            line += 1
        elif token in "{[":
            builder.open({} if token == "{" else [], line)
        elif token in "}]":
            builder.close()
        else:
            builder.scalar(_JSON_WORDS[token] if token in _JSON_WORDS else _number(token, line, builder), line)


def _json_hint(before: str, at: str) -> str:
    if at == "`":
        return f" ({_FENCE})"
    if at in ("/", "#"):
        return " (JSON has no comments)"
    return " (JSON allows no comma after the last item)" if before == "," and at in ("]", "}") else ""


def _json_string(token: str, line: int, builder: _Builder) -> str:
    value: str = json.loads(token)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise builder.refusal(line, "the text holds a lone surrogate, which is not a character") from None
    return value


# The core schema of YAML 1.2, in which `no`, `on`, `12:30` and dates are text.
_YAML_WORDS = {"": None, "~": None} | {
    spelt: value for word, value in _JSON_WORDS.items() for spelt in (word, word.title(), word.upper())
}
_YAML_NUMBER = re.compile(
    r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|0o[0-7]+|0x[0-9a-fA-F]+|[-+]?\.(inf|Inf|INF|nan|NaN|NAN)"
)
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq"))}


def _number(text: str, line: int, builder: _Builder) -> int | float:
    number: Number | Integer
    try:
        if text.lstrip("+-").isdigit() or text[:2] in ("0o", "0x"):
            number = Integer(text, 0 if text[:2] in ("0o", "0x") else 10)
            if str(number) == text:
                return int(number)
        elif not math.isfinite(number := Number(text)):
            raise ValueError
    except ValueError:
        raise builder.refusal(
            line, f"the number {text[:40]} is out of range: if it is text, put it in quotes"
        ) from None
    number.text = text
    return number


def _yaml_scalar(event: yaml.ScalarEvent, line: int, builder: _Builder) -> Any:
    text = event.value
    if event.tag in ("!", "tag:yaml.org,2002:str") or (event.style and not event.tag):
        return text
    if builder.wants_key:
        return _MERGE if text == "<<" else text
    if text in _YAML_WORDS:
        return _YAML_WORDS[text]
    return _number(text, line, builder) if _YAML_NUMBER.fullmatch(text) else text


_FENCE = "remove the Markdown fence around the file"
_YAML_HINTS = {r"^ *\t": "indent with spaces, not tabs", "\xa0": "replace the no-break space nearby", "^```": _FENCE}


def _read_yaml(text: str, builder: _Builder) -> None:
    opened: dict[type, Callable[[], Any]] = {yaml.MappingStartEvent: dict, yaml.SequenceStartEvent: list}
    event: Any
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            line = event.start_mark.line + 1
            if getattr(event, "tag", None) not in _TAGS:
                raise builder.refusal(line, f"the tag {event.tag} is not allowed")
            if isinstance(event, yaml.ScalarEvent):
                builder.scalar(_yaml_scalar(event, line, builder), line, event.anchor)
            elif type(event) in opened:
                builder.open(opened[type(event)](), line, event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                builder.close()
            elif isinstance(event, yaml.AliasEvent):
                builder.alias(event.anchor or "", line)
    except yaml.MarkedYAMLError as error:
        row = error.problem_mark.line if error.problem_mark else 0
        near = "\n".join(text.split("\n", row + 1)[max(row - 1, 0) : row + 1])
        hint = next((f" ({advice})" for sign, advice in _YAML_HINTS.items() if re.search(sign, near, re.M)), "")
        raise builder.refusal(row + 1, f"this is not valid YAML: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise builder.refusal(line, f"this is not valid YAML: {error.reason}") from None
