"""Reading YAML by the core schema of 1.2, in which `no`, `on`, `12:30` and dates are text."""

import re
from collections.abc import Callable
from typing import Any

import yaml

from registry.formats.documents.builder import FENCE, MERGE, WORDS, Builder

_WORDS = {"": None, "~": None} | {
    spelt: value for word, value in WORDS.items() for spelt in (word, word.title(), word.upper())
}
_NUMBER = re.compile(
    r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|0o[0-7]+|0x[0-9a-fA-F]+|[-+]?\.(inf|Inf|INF|nan|NaN|NAN)"
)
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq"))}
_HINTS = {r"^ *\t": "indent with spaces, not tabs", "\xa0": "replace the no-break space nearby", "^```": FENCE}


def read(text: str, builder: Builder) -> None:
    opened: dict[type, Callable[[], Any]] = {yaml.MappingStartEvent: dict, yaml.SequenceStartEvent: list}
    event: Any
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            line = event.start_mark.line + 1
            if getattr(event, "tag", None) not in _TAGS:
                raise builder.refusal(line, f"the tag {event.tag} is not allowed")
            if isinstance(event, yaml.ScalarEvent):
                builder.scalar(_scalar(event, line, builder), line, event.anchor)
            elif type(event) in opened:
                builder.open(opened[type(event)](), line, event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                builder.close()
            elif isinstance(event, yaml.AliasEvent):
                builder.alias(event.anchor or "", line)
    except yaml.MarkedYAMLError as error:
        row = error.problem_mark.line if error.problem_mark else 0
        near = "\n".join(text.split("\n", row + 1)[max(row - 1, 0) : row + 1])
        hint = next((f" ({advice})" for sign, advice in _HINTS.items() if re.search(sign, near, re.M)), "")
        raise builder.refusal(row + 1, f"this is not valid YAML: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise builder.refusal(line, f"this is not valid YAML: {error.reason}") from None


def _scalar(event: yaml.ScalarEvent, line: int, builder: Builder) -> Any:
    text = event.value
    if event.tag in ("!", "tag:yaml.org,2002:str") or (event.style and not event.tag):
        return text
    if builder.wants_key:
        return MERGE if text == "<<" else text
    if text in _WORDS:
        return _WORDS[text]
    return builder.number(text, line) if _NUMBER.fullmatch(text) else text
