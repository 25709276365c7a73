"""Reading JSON, with the line of each token."""

import json
import re

from registry.formats.documents.builder import FENCE, MAX_DEPTH, WORDS, Builder

_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')


def is_json(text: str) -> bool:
    """YAML parsers misread some JSON, such as escaped surrogate pairs."""
    try:
        return text.lstrip().startswith("{") and isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def read(text: str, builder: Builder) -> None:
    if not text.strip():
        return
    try:
        json.loads(text, parse_int=len, parse_float=len, object_pairs_hook=len)
    except json.JSONDecodeError as error:
        hint = _hint(text[: error.pos].rstrip()[-1:], text[error.pos : error.pos + 1])
        raise builder.refusal(error.lineno, f"this is not valid JSON: {error.msg}{hint}") from None
    except RecursionError:
        raise builder.refusal(1, f"this is nested more than {MAX_DEPTH} levels deep") from None
    line = 1
    for match in _TOKEN.finditer(text):
        token = match.group()
        if token[0] == '"':
            builder.scalar(_string(token, line, builder) if "\\" in token else token[1:-1], line)
        elif token == "\n":
            line += 1
        elif token in "{[":
            builder.open({} if token == "{" else [], line)
        elif token in "}]":
            builder.close()
        else:
            builder.scalar(WORDS[token] if token in WORDS else builder.number(token, line), line)


def _hint(before: str, at: str) -> str:
    if at == "`":
        return f" ({FENCE})"
    if at in ("/", "#"):
        return " (JSON has no comments)"
    return " (JSON allows no comma after the last item)" if before == "," and at in ("]", "}") else ""


def _string(token: str, line: int, builder: Builder) -> str:
    value: str = json.loads(token)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise builder.refusal(line, "the text holds a lone surrogate, which is not a character") from None
    return value
