"""A JavaScript program's files: how its imports resolve, and the text that QuickJS gets for each file."""

import json
import posixpath
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote

import orjson

from runtime.sandbox.errors import Halt
from runtime.sandbox.js import lexer
from runtime.sandbox.js.positions import Alignment, SourceMap
from runtime.sandbox.meter import Meter
from runtime.sandbox.types import PACKAGE_FOLDER, ErrorCode, Kind, Program

OURS = "toolcrib:"
MOST_SOURCE_BYTES = 8 * 2**20

_TYPESCRIPT = (".ts", ".mts", ".cts", ".tsx")
_ENDINGS = ("", ".ts", ".js", ".mts", ".mjs", ".cjs", ".json", "/index.ts", "/index.js", "/index.mjs")
_SDKS = {"@ctx/script-sdk": "sdk/script.js"}
_NODE_MODULES = {
    "fs": "node/fs.js",
    "fs/promises": "node/fs-promises.js",
    "path": "node/path.js",
    "path/posix": "node/path.js",
    "process": "node/process.js",
    "buffer": "node/buffer.js",
}
_NODE_BUILTINS = re.compile(
    r"node:.*|(assert|async_hooks|buffer|child_process|cluster|console|constants|crypto|dgram|diagnostics_channel|dns"
    r"|domain|events|fs|http|http2|https|inspector|module|net|os|path|perf_hooks|process|punycode|querystring|readline"
    r"|repl|stream|string_decoder|sys|timers|tls|trace_events|tty|url|util|v8|vm|wasi|worker_threads|zlib)(/.*)?"
)
_FRAME = re.compile(r"^ {4}at (?:[^(\n]*\()?([^\n]+?):(\d{1,9})(?::(\d{1,9}))?\)?$", re.MULTILINE)
_NAMED_EXPORTS = re.compile(r"\bexports\.([A-Za-z_$][\w$]*+)\s*+=|\bmodule\.exports\s*+=\s*+\{([^}]{0,5000})")
_FIRST_SCRIPT_LINE = 1000
_COMMONJS = "exports, require, module, __filename, __dirname"


class Unresolved(Exception):
    pass


class MissingPackage(Unresolved):
    pass


@dataclass
class Reach:
    """The entry and the files that it names, directly or not, as far as a look at their text can tell."""

    files: list[str] = field(default_factory=list)
    unreadable: list[Halt] = field(default_factory=list)
    unresolved: list[tuple[str, lexer.Reference, Unresolved]] = field(default_factory=list)


class Sources:
    """Shared by the concurrent runs of one program."""

    def __init__(self, program: Program, strip_types: Callable[[str, str, Meter], str]) -> None:
        self.program = program
        self._strip_types = strip_types
        self._texts: dict[str, str] = {}
        self._is_script: dict[str, bool] = {}
        self._scripts: dict[str, range] = {}
        self._alignments: dict[str, Alignment] = {}
        self._maps: dict[str, SourceMap | None] = {}
        self._lock = threading.Lock()

    def resolve(self, importer: str, specifier: str) -> str:
        """A file's path, or a name that starts with `OURS`. Raises `Unresolved`, with a message for the author."""
        kind = self.program.kind
        if importer not in self.program.files:  # QuickJS has no name for a script
            importer = self.program.entry
        if specifier.startswith(("./", "../", "/")) or specifier in (".", ".."):
            path = posixpath.normpath(posixpath.join(PACKAGE_FOLDER, posixpath.dirname(importer), specifier))
            if found := self._find(posixpath.relpath(path, PACKAGE_FOLDER)):
                return found
            raise Unresolved(f'can\'t find "{specifier}" in the package')
        if ours := _SDKS.get(specifier) or (kind == Kind.NODE and _NODE_MODULES.get(specifier.removeprefix("node:"))):
            return OURS + ours
        if _NODE_BUILTINS.fullmatch(specifier):
            offer = "only fs, path, process and buffer are" if kind == Kind.NODE else f"a {kind} tool has none"
            raise Unresolved(f'the Node built-in module "{specifier}" is not available: {offer}')
        folder = importer
        while folder:
            folder = posixpath.dirname(folder)
            if found := self._find(posixpath.join(folder, "node_modules", specifier)):
                return found
        raise MissingPackage(
            f'"{specifier}" is not in the package: install it with npm, and `toolcrib push` bundles it'
        )

    def is_script(self, name: str) -> bool:
        """Is the file compiled as a function in sloppy mode, and not as an ES module?"""
        if name not in self._is_script:
            if self.program.kind == Kind.NODE:
                typed = name.endswith((".mjs", ".mts")) or (
                    not name.endswith((".cjs", ".cts", ".json")) and lexer.is_module(self._decoded(name))
                )
                self._is_script[name] = not typed
            else:
                plain = self._is_body(name) and not name.lower().endswith(_TYPESCRIPT)
                self._is_script[name] = plain and not lexer.end_of_imports(self._decoded(name))
        return self._is_script[name]

    def module(self, name: str, meter: Meter) -> str:
        if self.is_script(name) and self.program.kind == Kind.NODE:
            return self._wrapped_commonjs(name)
        if name.endswith(".json"):
            return f"export default JSON.parse({json.dumps(self._decoded(name))});"
        text = self.text(name, meter)
        if "import.meta" in text:
            path = f"{PACKAGE_FOLDER}/{name}"
            meta = {"url": f"file://{quote(path)}", "filename": path, "dirname": posixpath.dirname(path)}
            text = f"Object.assign(import.meta, {json.dumps(meta)});{text}"
        return text + "\n"

    def script(self, name: str, meter: Meter) -> str:
        """A script that throws the file's function. Throwing first means that no stray brace can get code run early.

        QuickJS gives scripts no names, so each gets line numbers of its own.
        """
        is_json = name.endswith(".json")
        text = f"module.exports = JSON.parse({json.dumps(self._decoded(name))});" if is_json else self.text(name, meter)
        with self._lock:
            if name not in self._scripts:
                start = max((lines.stop for lines in self._scripts.values()), default=_FIRST_SCRIPT_LINE)
                self._scripts[name] = range(start, start + text.count("\n") + 2)
        head = "async function $tool()" if self._is_body(name) else f"function $tool({_COMMONJS})"
        return "\n" * (self._scripts[name].start - 1) + f"{{throw $tool; {head} {{{text}\n}}}}"

    def text(self, name: str, meter: Meter) -> str:
        if name not in self._texts:
            text = self._original(name)
            if name.lower().endswith(_TYPESCRIPT):
                text = self._strip_types(name, text, meter)
                if self.is_script(name):
                    text = text.removesuffix("export {};\n")
            self._texts[name] = text
        return self._texts[name]

    def reach(self, meter: Meter) -> Reach:
        reach, names = Reach(), [self.program.entry]
        seen = set(names)
        for name in names:
            meter.check()
            try:
                found = set() if name.endswith(".json") else set(lexer.references(self.text(name, meter)))
            except Halt as halt:
                meter.check()
                reach.unreadable.append(halt)
                continue
            reach.files.append(name)
            for reference in sorted(found):
                if reference.form == "require" and self.program.kind != Kind.NODE:
                    continue
                try:
                    target = self.resolve(name, reference.specifier)
                except Unresolved as error:
                    reach.unresolved.append((name, reference, error))
                    continue
                if target not in seen and target in self.program.files:
                    seen.add(target)
                    names.append(target)
        return reach

    def unresolved(self, importer: str, specifier: str, error: Unresolved) -> Halt:
        name = importer if importer in self.program.files else self.program.entry
        text = self._decoded(name)
        found = re.search(rf"""(?:from|import|require)\s*+\(?\s*+["']{re.escape(specifier)}["']""", text)
        return Halt(ErrorCode.TOOL_ERROR, str(error), name, text.count("\n", 0, found.end()) + 1 if found else None)

    def locate(self, stack: str) -> tuple[str | None, int | None]:
        """The innermost place in a stack trace that is the author's own, or failing that a dependency's."""
        fallback: tuple[str | None, int | None] = None, None
        for file, line in self._places(stack):
            if "node_modules/" not in file:
                return file, line
            fallback = fallback if fallback[0] else (file, line)
        return fallback

    def _places(self, stack: str) -> Iterator[tuple[str, int | None]]:
        for name, line_text, column_text in _FRAME.findall(stack[-8000:])[:40]:
            line, column = int(line_text), int(column_text or 1)
            if name == "<input>":
                with self._lock:
                    name, lines = next(((n, r) for n, r in self._scripts.items() if line in r), ("", range(0)))
                line -= lines.start - 1
            if name not in self._texts:
                continue
            if name.lower().endswith(_TYPESCRIPT):
                if name not in self._alignments:
                    self._alignments[name] = Alignment(self._original(name), self._texts[name])
                yield name, self._alignments[name].line(line, column)
            elif source_map := self._source_map(name):
                if place := source_map.find(line, column):
                    yield place
            else:
                yield name, min(line, self._decoded(name).rstrip().count("\n") + 1)

    def _source_map(self, name: str) -> SourceMap | None:
        if name not in self._maps:
            source_map = None
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                if len(document := self.program.files[f"{name}.map"]) <= MOST_SOURCE_BYTES:
                    source_map = SourceMap(document, posixpath.dirname(name))
            self._maps[name] = source_map
        return self._maps[name]

    def _is_body(self, name: str) -> bool:
        return self.program.kind == Kind.JAVASCRIPT and name == self.program.entry

    def _original(self, name: str) -> str:
        text = self._decoded(name)
        if self._is_body(name) and not self.is_script(name):
            split = lexer.end_of_imports(text)
            return f"{text[:split]};export default async function () {{{text[split:]}\n}}"
        return text

    def _decoded(self, name: str) -> str:
        data = self.program.files[name]
        if len(data) > MOST_SOURCE_BYTES:
            raise Halt(ErrorCode.TOOL_ERROR, f"a source file can be at most {MOST_SOURCE_BYTES >> 20} MiB", name)
        try:
            text = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise Halt(ErrorCode.TOOL_ERROR, "the file is not UTF-8 text: save it as UTF-8", name, line) from None
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise Halt(
                ErrorCode.TOOL_ERROR, "the file holds a NUL: save it as UTF-8, and write \\0 in strings", name, line
            )
        return "//" + text[2:] if text.startswith("#!") else text

    def _find(self, path: str, *, follow_main: bool = True) -> str | None:
        files = self.program.files
        # TypeScript's own rule is to import "./a.js" for the file a.ts.
        candidates = [
            *(posixpath.normpath(path + ending) for ending in _ENDINGS),
            re.sub(r"\.([cm]?)js$", r".\1ts", path),
        ]
        if follow_main and path not in files and (manifest := files.get(f"{path}/package.json")):
            with suppress(ValueError, LookupError, TypeError):
                main = posixpath.normpath(posixpath.join(path, orjson.loads(manifest)["main"]))
                candidates.insert(0, self._find(main, follow_main=False) or "")
        return next((candidate for candidate in candidates if candidate in files), None)

    def _wrapped_commonjs(self, name: str) -> str:
        """Like Node, offers as named exports those that can be seen without running the file."""
        names = set()
        for single, several in _NAMED_EXPORTS.findall(self._decoded(name)):
            names.update([single] if single else re.findall(r"(?:^|,)\s*+(?:async\s++)?([A-Za-z_$][\w$]*+)", several))
        named = "".join(
            f"const _{index} = loaded.{export}; export {{ _{index} as {export} }};"
            for index, export in enumerate(sorted(names - {"default"}))
        )
        return (
            f'import {{ load }} from "{OURS}node/commonjs.js";'
            f"const loaded = load({json.dumps(name)}); export default loaded; {named}"
        )
