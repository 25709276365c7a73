"""What a format's parser is given, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from registry.formats.documents import Document, Place
from registry.formats.folder import Folder, normal_path, path_problem
from registry.formats.sections import suggestion
from registry.manifest import Action, Runtime
from runtime.sandbox.types import Kind, Problem

Describe = Callable[[Runtime], dict[str, Any] | None]
"""What a module exports, as `runner.describe` tells it. None if it can't be run, which has then been reported."""


@dataclass
class Parsed:
    """It may be partial, if the document has problems."""

    kind: str
    fields: dict[str, Any]
    """Those of `Manifest`, but for the actions."""
    actions: list[tuple[Place, Action]] = field(default_factory=list)
    runtimes: list[Runtime] = field(default_factory=list)
    """The code to check."""


def entry_file(document: Document, place: Place, folder: Folder, kind: Kind, entry: str) -> str | None:
    """The entry's path, if it names a file that could be run."""
    path = normal_path(entry)
    if problem := path_problem(path):
        document.report(place, problem)
    elif path not in folder.files:
        document.report(place, f'there is no file "{path}" in the package{suggestion(path, list(folder.files)[:100])}')
    else:
        try:
            if kind != Kind.WASM:
                folder.files[path].decode()
            return path
        except UnicodeDecodeError as error:
            line = folder.files[path].count(b"\n", 0, error.start) + 1
            document.problems.append(Problem(path, line, "this is not UTF-8 text: save the file as UTF-8"))
    return None
