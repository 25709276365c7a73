"""Runs and checks JavaScript programs. A run has three stages, and starts from a snapshot after the first or second."""

import json
import posixpath
import time
from functools import cache
from pathlib import Path

from runtime.sandbox import snapshots
from runtime.sandbox.engine.instance import Instance
from runtime.sandbox.errors import Exit, Halt, Refusal, Trapped
from runtime.sandbox.js.files import FileRelay
from runtime.sandbox.js.quickjs import Imports, QuickJS
from runtime.sandbox.js.sources import OURS, Reach, Sources, Unresolved
from runtime.sandbox.js.web import WebRelay
from runtime.sandbox.meter import COMPILE_LIMITS
from runtime.sandbox.relay import Answer, operation
from runtime.sandbox.session import Session
from runtime.sandbox.types import ErrorCode, Invocation, Kind, Problem, Program

COMPILE, EVALUATE, INVOKE = 1, 2, 3
"""The stages of `main.js`."""

_GUEST = Path(__file__).with_name("guest")
_LINK, _FILE = f"{OURS}link/", f"{OURS}file/"


@cache
def _our_modules() -> dict[str, str]:
    return {OURS + path.relative_to(_GUEST).as_posix(): path.read_text("utf-8") for path in _GUEST.rglob("*.js")}


class Guide(WebRelay, FileRelay):
    """Serves one guest, and notes whether it has seen anything that could differ from one call to the next."""

    same_in_every_call = (b'["program"', b'["script"', b'["require"', b'["url"', b'["decode"', b'["digest"')

    def __init__(self, session: Session, sources: Sources, problems: list[Halt] | None = None) -> None:
        super().__init__(session)
        self.reach = Reach()
        self._sources = sources
        self._problems = problems
        """When checking, collects what would end a run."""
        self._unresolved: Halt | None = None

    def clock(self, monotonic: bool) -> int:
        self.pristine = False
        return int(self.session.meter.wall() * 1e9) if monotonic else time.time_ns()

    def resolve(self, importer: str, specifier: str) -> str:
        if specifier.startswith(OURS):
            return specifier.removeprefix(_FILE)
        if importer.startswith(OURS):
            return OURS + posixpath.normpath(posixpath.join(posixpath.dirname(importer.removeprefix(OURS)), specifier))
        try:
            return self._sources.resolve(importer, specifier)
        except Unresolved as error:
            self._unresolved = self._sources.unresolved(importer, specifier, error)
            if self._problems is None:
                return ""
            self._problems.append(self._unresolved)
            return f"{OURS}sdk/script.js"  # any module will do, to let QuickJS go on to the next import

    def source(self, name: str) -> str:
        if name.startswith(_LINK):  # compiles and links a file's whole graph, then throws before any of it runs
            return f'import "{OURS}stop.js"; import {json.dumps(_FILE + name.removeprefix(_LINK))};'
        if name not in self._sources.program.files:
            return _our_modules().get(name, "")
        try:
            return self._sources.module(name, self.session.meter)
        except Halt:
            if self._problems is None:
                raise
            return ""

    @operation
    def program(self, _: bytes) -> Answer:
        sources, problems = self._sources, self._problems
        program, names = sources.program, [sources.program.entry]
        if problems is not None:
            self.reach = sources.reach(self.session.meter)
            names = self.reach.files
        elif program.kind == Kind.NODE:
            names += filter(sources.is_script, sources.reach(self.session.meter).files[1:])
        files = [[name, sources.is_script(name)] for name in reversed(names)]
        return {"kind": program.kind, "entry": program.entry, "files": files, "checking": problems is not None}, b""

    @operation
    def script(self, _: bytes, name: str) -> Answer:
        return None, self._sources.script(name, self.session.meter).encode()

    @operation
    def require(self, _: bytes, importer: str, specifier: str) -> Answer:
        try:
            name = self._sources.resolve(importer, specifier)
        except Unresolved as error:
            raise Refusal(str(error), "MODULE_NOT_FOUND") from None
        if not name.startswith(OURS) and not self._sources.is_script(name):
            raise Refusal(f'"{specifier}" is an ES module: load it with import', "ERR_REQUIRE_ESM")
        return name, b""

    @operation
    def problem(self, _: bytes, name: str, message: str, stack: str) -> None:
        """A file that doesn't compile."""
        halt = self._failure(message, stack, None, name)
        if self._problems is None:
            if name == self._sources.program.entry:
                raise halt
        elif halt.failure.line or not (
            OURS in message or "loading module" in message or any(str(known) == message for known in self._problems)
        ):
            self._problems.append(halt)

    @operation
    def call(self, _: bytes) -> Answer:
        invocation = self.session.invocation
        context = {"workspaceId": invocation.workspace_id, "callId": invocation.call_id}
        return [invocation.action, context], invocation.arguments

    @operation
    def log(self, text: bytes) -> None:
        self.session.log(text)

    @operation
    def result(self, document: bytes, is_question: bool) -> None:
        if is_question:
            self.session.input_request = self.session.checked("The input request", document)
        else:
            self.session.result = self.session.checked("The result", document)

    @operation
    def exit(self, _: bytes, status: int) -> None:
        raise Exit(int(status))

    @operation
    def fail(self, _: bytes, message: str, stack: str, code: str | None) -> None:
        raise self._failure(message, stack, code)

    def _failure(self, message: str, stack: str, code: str | None, name: str | None = None) -> Halt:
        if message == "InternalError: out of memory":
            return self.session.meter.out_of_memory()
        if self._unresolved and "Error resolving module" in message:
            return self._unresolved
        if code in (ErrorCode.NO_RESULT, ErrorCode.INVALID_RESULT):
            self.session.refusals.add(code)
        file, line = self._sources.locate(stack)
        return self.session.thrown(message, code, file or name, line)


class JavaScript:
    def __init__(self) -> None:
        nothing = Invocation(Program(Kind.MODULE, "", {}, ""), "", b"")
        self._engine = QuickJS(
            lambda engine: _BootGuide(Session(nothing, COMPILE_LIMITS), Sources(nothing.program, engine.strip_types))
        )

    def run(self, session: Session) -> None:
        engine, meter, program = self._engine, session.meter, session.invocation.program
        prepared = snapshots.prepared(program, self._sources, meter)
        image, stage = prepared.snapshot()
        guide = Guide(session, prepared.state)

        def capture(reached: int, cpu_seconds: float) -> None:
            if guide.pristine and prepared.deserves_snapshot(cpu_seconds):
                engine.settle(instance)
                prepared.capture(instance, engine.image, reached)

        with Instance(engine.code, image or engine.image, meter) as instance:
            try:
                instance.start(Imports(instance, guide))
                if stage < COMPILE:
                    with meter.uncharged():
                        engine.drive(instance, COMPILE)
                        capture(COMPILE, meter.cpu())
                if stage < EVALUATE and program.kind != Kind.NODE and not prepared.state.is_script(program.entry):
                    engine.drive(instance, EVALUATE)
                    capture(EVALUATE, meter.cpu())
                engine.drive(instance, INVOKE)
            except Exit as end:
                session.exit(end.status)
            except Trapped as trap:
                if trap.is_stack_overflow:  # QuickJS for WASI has no check of its own
                    raise Halt(ErrorCode.TOOL_ERROR, "RangeError: Maximum call stack size exceeded") from None
                raise
        if not (session.result or session.input_request):
            raise Halt(ErrorCode.NO_RESULT, "The tool ended without a result.")

    def check(self, program: Program) -> list[Problem]:
        session, found = Session(Invocation(program, "", b""), COMPILE_LIMITS), list[Halt]()
        guide = Guide(session, sources := self._sources(program), found)
        with Instance(self._engine.code, self._engine.image, session.meter) as instance, session.meter.uncharged():
            instance.start(Imports(instance, guide))
            try:
                self._engine.drive(instance, COMPILE)
            except Trapped:
                found.append(Halt(ErrorCode.TOOL_ERROR, "SyntaxError: the source is nested too deeply"))
        found += guide.reach.unreadable
        # QuickJS reports import declarations itself, and no literal can fool it, but it stops at the first bad file.
        stopped = bool(found)
        for name, (specifier, form), error in guide.reach.unresolved[:100]:
            if form != "static" or stopped:
                found.append(sources.unresolved(name, specifier, error))
        return [Problem(halt.failure.file or program.entry, halt.failure.line, str(halt)) for halt in found]

    def _sources(self, program: Program) -> Sources:
        return Sources(program, self._engine.strip_types)


class _BootGuide(Guide):
    def clock(self, monotonic: bool) -> int:
        """QuickJS notes the time at which it starts, and `performance.now()` counts from there."""
        return 0


def load() -> JavaScript:
    return JavaScript()
