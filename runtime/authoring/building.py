"""Turning an author's folder into a bundle's content. It compiles authored code, so the web process never calls it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from foundation import jsontext
from foundation.errors import Conflict
from registry.digests import digest_of
from registry.formats import addon, capability, detection, references, ui
from registry.formats.documents import Document
from registry.formats.folder import Folder
from registry.formats.problems import InvalidPackage
from registry.manifest import Action, Content, Manifest, Runtime
from registry.schemas import Schema
from runtime.sandbox import runner
from runtime.sandbox.types import RUNTIME_VERSION, ErrorCode, Problem, Program


@dataclass(frozen=True)
class Validated:
    kind: str
    """The authoring format: `capability`, `addon`, `tool` or `sdk`."""
    content: Content

    @cached_property
    def digest(self) -> str:
        return digest_of(self.content.manifest.to_json(), self.content.files)


def manifest_in(folder: Folder) -> Document:
    """If it can't be read, the refusal also has the problems found so far."""
    try:
        return detection.manifest(folder)
    except InvalidPackage as unreadable:
        raise InvalidPackage([*folder.problems, *unreadable.problems]) from None


def build(given: Folder, builtins: Mapping[str, Action] | None = None) -> Validated:
    """Raises `InvalidPackage` with every problem. Without `builtins`, references to them are not checked."""
    folder = replace(given, files=dict(given.files), problems=list(given.problems))
    document = manifest_in(folder)
    code = _Code(folder)
    if detection.is_addon(document):
        parsed = addon.parse(document, folder)
    else:
        parsed = capability.parse(document, folder, code.describe)
    references.check(document, parsed.actions, builtins)
    for runtime in dict.fromkeys(parsed.runtimes):
        document.check_time()
        code.check(runtime)
    assets = ui.assets(folder)
    if problems := [*folder.problems, *folder.clashes(), *document.problems]:
        raise InvalidPackage(problems)
    manifest = Manifest(**parsed.fields, ui_assets=assets, actions=tuple(action for _, action in parsed.actions))
    return Validated(parsed.kind, Content(manifest, folder.files))


class _Code:
    """Asks the sandbox about a folder's programs, and notes their problems in the folder."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._sound: dict[Runtime, bool] = {}

    @cached_property
    def _files(self) -> tuple[str, dict[str, bytes]]:
        return digest_of("{}", self._folder.files), dict(self._folder.files)

    def _program(self, runtime: Runtime) -> Program:
        return Program(runtime.kind, *self._files, runtime.entry)

    def check(self, runtime: Runtime) -> bool:
        """Code for a runtime that this deployment lacks is kept unchecked. Its tools are unavailable."""
        if runtime not in self._sound:
            lacking = runtime.version != RUNTIME_VERSION or runner.unavailable(runtime.kind)
            problems = [] if lacking else runner.check(self._program(runtime))
            self._folder.problems += problems
            self._sound[runtime] = not problems
        return self._sound[runtime]

    def describe(self, runtime: Runtime) -> dict[str, Any] | None:
        if not self.check(runtime):
            return None
        outcome = runner.describe(self._program(runtime))
        if failure := outcome.failure:
            if failure.code == ErrorCode.UNAVAILABLE:
                raise Conflict(f"The module's exports can't be read. {failure.message}", code="unavailable")
            self._folder.problems.append(Problem(failure.file or runtime.entry, failure.line, failure.message))
            return None
        exports: dict[str, Any] = jsontext.loads(outcome.result or b"null")
        # The module's own code ran first, and could have made the answer anything.
        if _EXPORTS.problems(exports, "exports"):
            self._folder.note(runtime.entry, "the module's exports are not tools as defineTool makes them")
            return None
        return exports


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


_TOOL = _object(id={"type": "string"}, description={"type": "string"}, inputSchema={"type": "object"}, approval=True)
_EXPORTS = Schema(_object(default=True, tools={"type": "array", "items": _TOOL}))
