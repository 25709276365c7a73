"""Just enough of JavaScript's lexical grammar to tell code from comments and literals, in linear time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Each closing delimiter is optional, so that no text is scanned twice.
COMMENT = r"//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"
STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_TEMPLATE = r"`(?:[^`\\]++|\\.)*+`?"
_REGEX = r"(?:[(,=:\[!&|?{;]|\breturn)[ \t]*+/(?![/*])(?:[^/\\\[\n]++|\\.|\[(?:[^\]\\\n]++|\\.)*+\]?)*+/?"
_SKIPPED = f"{COMMENT}|{STRING}|{_TEMPLATE}|{_REGEX}"

_REFERENCE = re.compile(
    rf"""(?<![.\w$])(?:(?P<call>require|import)\s*+\(\s*+(?P<called>"[^"\n]{{0,300}}"|'[^'\n]{{0,300}}')\s*+[),]"""
    rf"""|(?:from|import)\s*+(?P<static>"[^"\n]{{0,300}}"|'[^'\n]{{0,300}}'))|{_SKIPPED}""",
    re.DOTALL,
)
_MODULE_SYNTAX = re.compile(
    r"""(?<![.\w$])(?:(?P<sure>import\s*+[{*"']|import\s++[\w$]|import\.meta|export\s*+[{*]|export\s++[a-z])"""
    r"|(?P<never>require\s*+\(|module\.exports))"
    rf"|(?P<likely>^(?:(?:const|let|var) [^\n=]{{1,200}}=[^\n>{{]{{0,80}}?|for |console\.log\()?\bawait\b)|{_SKIPPED}",
    re.DOTALL | re.MULTILINE,
)
_LEADING_IMPORTS = re.compile(
    rf"""(?:(?:\s++|{COMMENT})*+import\b\s*+(?![(.])(?:[^"'/;]++|{COMMENT})*+(?:{STRING})"""
    r"(?:\s*+with\s*+\{[^}]{0,100}\})?[ \t]*+;?)*+",
    re.DOTALL,
)
_WORD = re.compile(rf"(?P<word>[\w$]++)|{COMMENT}|{STRING}", re.DOTALL)


class Reference(NamedTuple):
    specifier: str
    form: str
    """"require" or "import" for a call, and "static" for a declaration."""


def references(source: str) -> Iterator[Reference]:
    for found in _REFERENCE.finditer(source):
        if found.lastgroup:
            yield Reference(found[found.lastgroup][1:-1], found["call"] or "static")


def is_module(source: str) -> bool:
    """Does the source use syntax that only an ES module can?"""
    signs = {found.lastgroup for found in _MODULE_SYNTAX.finditer(source)}
    return "sure" in signs or ("likely" in signs and "never" not in signs)


def end_of_imports(source: str) -> int:
    """The offset just after the import declarations with which the source starts."""
    found = _LEADING_IMPORTS.match(source)
    return found.end() if found else 0


def words(source: str) -> list[tuple[str, int]]:
    """Each name, keyword and number, with its offset."""
    return [(found["word"], found.start()) for found in _WORD.finditer(source) if found.lastgroup]
