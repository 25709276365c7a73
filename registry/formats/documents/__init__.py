"""JSON and YAML files, read as plain JSON values that can tell the line of any part."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from registry.formats.documents import from_json, from_yaml
from registry.formats.documents.builder import Builder, Node
from registry.formats.problems import InvalidPackage
from runtime.sandbox.types import Problem

MAX_SECONDS = 120

Place = tuple[str | int, ...]


def plain(value: Any) -> Any:
    """A copy with ordinary numbers, which is what the schema validator takes."""
    return json.loads(json.dumps(value))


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
    builder = Builder(file)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise builder.refusal(line, "this is not UTF-8 text: save the file as UTF-8") from None
    if "\0" in text:
        raise builder.refusal(1, "this is not UTF-8 text, since it holds NUL bytes: save the file as UTF-8")
    if file.lower().endswith(".json") or from_json.is_json(text):
        from_json.read(text, builder)
    else:
        from_yaml.read(text, builder)
    if builder.done is None or not isinstance(builder.done.value, dict):
        raise builder.refusal(1, "the file is empty" if builder.done is None else "expected keys and their values")
    return Document(file, builder.done.value, builder.done.node, builder.problems)
