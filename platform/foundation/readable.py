"""Users' text and JSON as HTML that people can read, and that hides nothing."""

import json
import re
from typing import Any

from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import Truncator

from foundation import revealing

MAX_SHOWN_CHARACTERS = 200_000
_MAX_LAID_OUT_CHARACTERS = 30_000
_MAX_LAID_OUT_DEPTH = 4
_MISTAKABLE = re.compile(r'\A(\s|"|\Z|(true|false|null|-?[0-9][0-9.eE+-]*|Empty list|Empty)\Z)|\s\Z')
_INDENTING = json.JSONEncoder(indent=2, ensure_ascii=False)


def revealed(text: object) -> SafeString:
    runs = revealing.pieces(str(text))
    return mark_safe("".join(f'<mark class="tc-hidden">{run}</mark>' if hid else escape(run) for run, hid in runs))


def code(text: str) -> SafeString:
    shown = format_html('<pre class="tc-code" tabindex="0">\n{}</pre>', revealed(text[:MAX_SHOWN_CHARACTERS]))
    if len(text) <= MAX_SHOWN_CHARACTERS:
        return shown
    warning = f"This is too long to show in full. Only its first {MAX_SHOWN_CHARACTERS:,} characters follow."
    return format_html('<p class="tc-note bad">{}</p>{}', warning, shown)


def _indented(value: Any) -> str:
    """It stops just past what can be shown."""
    parts, length = [], 0
    for part in _INDENTING.iterencode(value):
        parts.append(part)
        if (length := length + len(part)) > MAX_SHOWN_CHARACTERS:
            break
    return "".join(parts)


def laid_out(value: Any) -> SafeString:
    """Names and values, nested. What is large or deep is easier to read as indented JSON."""
    text = _indented(value)
    return _laid_out(value, 0) if len(text) <= _MAX_LAID_OUT_CHARACTERS else code(text)


def _laid_out(value: Any, depth: int) -> SafeString:
    if isinstance(value, str):
        return format_html('<span class="tc-text">{}</span>', revealed(_quoted(value)))
    if not isinstance(value, dict | list):
        return format_html('<code class="tc-literal">{}</code>', json.dumps(value))
    if not value:
        return format_html('<span class="tc-muted">{}</span>', "Empty list" if isinstance(value, list) else "Empty")
    if depth >= _MAX_LAID_OUT_DEPTH:
        return code(_indented(value))
    if isinstance(value, list):
        items = format_html_join("", "<li>{}</li>", ((_laid_out(item, depth + 1),) for item in value))
        return format_html('<ol class="tc-value">{}</ol>', items)
    pairs = ((_laid_out(key, depth), _laid_out(item, depth + 1)) for key, item in value.items())
    return format_html('<dl class="tc-value">{}</dl>', format_html_join("", "<dt>{}</dt><dd>{}</dd>", pairs))


def _quoted(text: str) -> str:
    """Text that could pass for a number or a constant, or that has space around it, is put in quotes."""
    return f'"{text}"' if _MISTAKABLE.search(text) else text


def difference(unified: str) -> SafeString:
    if len(unified) > MAX_SHOWN_CHARACTERS:
        return code(unified)
    kinds = {"+": "added", "-": "removed", "@": "place"}
    lines = ((kinds.get(line[:1], ""), revealed(line)) for line in unified.split("\n")[2:])
    body = format_html_join("", '<span class="{}">{}\n</span>', lines)
    return format_html('<pre class="tc-code tc-diff" tabindex="0">{}</pre>', body)


def gist(arguments: dict[str, Any]) -> SafeString:
    """The first few arguments, in a line."""
    pairs = (
        (key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for key, value in list(arguments.items())[:4]
    )
    short = ((revealed(Truncator(key).chars(30)), revealed(Truncator(text).chars(50))) for key, text in pairs)
    return format_html_join(" · ", "<bdi>{}</bdi>: <bdi>{}</bdi>", short)
