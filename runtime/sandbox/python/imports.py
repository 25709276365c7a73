"""Follows a Python program's import statements through its files, without parsing or running them."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from runtime.sandbox.types import Program

VENDOR = "vendor"

_STATEMENT = re.compile(
    r"(?:^(?P<indent>[ \t]*+)|;[ \t]*+)(?:from[ \t]*+(?P<base>[.\w]++)[ \t]*+)?import\b[ \t]*+"
    r"(?P<names>\([^)]*+|[^\n;#]*+)"
    r"""|#[^\n]*+|(?P<quote>'{3}|"{3})(?:[^\\'"]++|\\.|(?!(?P=quote)).)*+(?:(?P=quote))?"""
    r"""|'(?:[^'\\\n]++|\\.)*+'?|"(?:[^"\\\n]++|\\.)*+"?""",
    re.MULTILINE | re.DOTALL,
)
_NAME = re.compile(r"(?:^|,)[\s(\\]*+([.\w]++)")


class Use(NamedTuple):
    file: str
    line: int
    module: str
    certain: bool
    """It runs whenever the file does: it is in no function, condition or try block."""


@dataclass
class Plan:
    roots: list[str]
    files: list[str] = field(default_factory=list)
    """Those that the entry can reach, starting with itself."""
    outside: list[Use] = field(default_factory=list)
    """Imports that no file of the package satisfies."""


def _uses(file: str, source: str) -> Iterator[Use]:
    line, counted = 1, 0
    for found in _STATEMENT.finditer(source):
        if found["names"] is None:
            continue
        line, counted = line + source.count("\n", counted, found.start()), found.start()
        base, names = found["base"], _NAME.findall(re.sub("#.*", "", found["names"]))
        certain = found["indent"] == ""
        if base:
            yield Use(file, line, base, certain)
            yield from (Use(file, line, f"{base.removesuffix('.')}.{name}", False) for name in names)
        else:
            yield from (Use(file, line, name, certain) for name in names)


def plan(program: Program, library: Collection[str]) -> Plan:
    files = program.files
    folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
    roots = list(dict.fromkeys([posixpath.dirname(program.entry), "", *[VENDOR] * (VENDOR in folders)]))
    result, seen, searched = Plan(roots, [program.entry]), {program.entry}, list(roots)

    def locate(root: str, parts: list[str]) -> bool:
        """Notes the files that importing `parts` from `root` runs, and says whether its first part is there."""
        stems = [posixpath.join(root, *parts[:count]) for count in range(1, len(parts) + 1)] or [root]
        for stem in stems:
            for path in (f"{stem}.py", posixpath.join(stem, "__init__.py")):
                if path in files and path not in seen:
                    seen.add(path)
                    result.files.append(path)
        is_module = f"{stems[0]}.py" in files or f"{stems[0]}/__init__.py" in files
        return is_module or not parts or (stems[0] in folders and parts[0] not in library)

    for file in result.files:
        source = files[file].decode("utf-8-sig", errors="replace")
        if "sys.path" in source and len(searched) == len(roots):  # it may then import from any folder
            searched += sorted(folders, key=len)[:100]
        for use in _uses(file, source):
            name = use.module.lstrip(".")
            parts = name.split(".")[:20] if name else []
            if dots := len(use.module) - len(name):
                found = locate("/".join(file.split("/")[:-dots]), parts)
            else:
                found = any(locate(root, parts) for root in (roots if parts[0] in library else searched))
            if not found:
                result.outside.append(use)
    return result
