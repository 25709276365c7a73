"""A package's files as its author gave them, however they arrived."""

import codecs
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from registry.formats.problems import InvalidPackage
from runtime.sandbox.types import Problem

MAX_FILES = 2000
MAX_BYTES = 32 * 2**20
MAX_PATH = 255
TOO_LARGE = f"the package is larger than {MAX_BYTES // 2**20} MiB"

CAPABILITY_FILES = ("manifest.json", "manifest.yaml", "manifest.yml")
ADDON_FILES = ("addon.yaml", "addon.yml")

# These languages read CRLF as LF even inside string literals, so a checkout on Windows can have the same digest.
_SOURCE = re.compile(r"(?!ui/).*\.([cm]?[jt]s|py)|(readme|licen[cs]e)[^/]*|addon\.ya?ml|(package|tsconfig)\.json", re.I)
_CRLF = re.compile(rb"\r\n(?<!\r\r\n)")


@dataclass
class Folder:
    files: dict[str, bytes] = field(default_factory=dict)
    content_types: dict[str, str] = field(default_factory=dict)
    """Those that the author stated, by path."""
    source: str | None = None
    """The entry file's text, given apart from the manifest that names the file."""
    runtime_kind: str | None = None
    """What `source` was said to be."""
    has_lines: bool = True
    """False if the manifest arrived as an object, and not as text."""
    problems: list[Problem] = field(default_factory=list)
    _size: int = 0
    _seen: int = 0

    @property
    def room(self) -> int:
        return MAX_BYTES - self._size

    def add(self, path: str, data: bytes) -> None:
        """Passing a limit is refused at once. Any other problem is noted, and the file left out."""
        self.count(path)
        self._size += len(data)
        if self._size > MAX_BYTES:
            raise self.refusal(path, TOO_LARGE)
        name = normal_path(path)
        if problem := path_problem(name) or ("the file is given twice" if name in self.files else None):
            self.note(path, problem)
        else:
            self.files[name] = portable(name, data)

    def count(self, path: str) -> None:
        self._seen += 1
        if self._seen > MAX_FILES:
            raise self.refusal(path, f"the package has more than {MAX_FILES} files")

    def note(self, path: str, message: str) -> None:
        self.problems.append(Problem(path, None, message))

    def refusal(self, path: str, message: str) -> InvalidPackage:
        return InvalidPackage([*self.problems, Problem(path, None, message)])

    def clashes(self) -> list[Problem]:
        """Paths that could not all exist on every file system."""
        first: dict[str, str] = {}
        found = []
        for path in sorted(self.files):
            if (other := first.setdefault(path.casefold(), path)) != path:
                found.append(Problem(path, None, f"the name differs from {other} only in letter case"))
            for parent in map(str, PurePosixPath(path).parents):
                if parent in self.files:
                    found.append(Problem(parent, None, "this is both a file and a folder"))
        return found


def normal_path(path: str) -> str:
    """macOS spells accented names decomposed."""
    return unicodedata.normalize("NFC", path).removeprefix("./")


def path_problem(path: str) -> str | None:
    parts = path.split("/")
    if path.startswith("/") or re.match(r"[A-Za-z]:", path) or ".." in parts:
        return "the path leaves the package: it must be relative, with no '..'"
    if "\\" in path:
        return "the path has a backslash: separate folders with '/'"
    if "" in parts or "." in parts:
        return "the path has an empty or '.' part"
    if any(unicodedata.category(char) in ("Cc", "Cs") or "\u202a" <= char <= "\u202e" for char in path[:MAX_PATH]):
        return "the path has a control character, or is not UTF-8"
    if len(path) > MAX_PATH:
        return f"the path is longer than {MAX_PATH} characters"
    return None


def portable(path: str, data: bytes) -> bytes:
    return _CRLF.sub(b"\n", data.removeprefix(codecs.BOM_UTF8)) if _SOURCE.fullmatch(path) else data
