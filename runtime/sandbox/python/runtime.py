"""Runs and checks Python programs. A run starts from a snapshot with the program compiled and its imports done."""

import json
import os
import sys
import zipfile
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from runtime.sandbox import snapshots
from runtime.sandbox.engine import artefacts
from runtime.sandbox.engine.instance import Code, Instance, signatures
from runtime.sandbox.engine.instance import load as load_module
from runtime.sandbox.engine.memory import Image
from runtime.sandbox.errors import Exit, Halt, Trapped
from runtime.sandbox.meter import COMPILE_LIMITS
from runtime.sandbox.python import imports
from runtime.sandbox.relay import Answer, Relay, operation
from runtime.sandbox.session import Session
from runtime.sandbox.system.filesystem import Filesystem, read_only
from runtime.sandbox.system.libc import Libc
from runtime.sandbox.types import ErrorCode, Invocation, Kind, Problem, Program

_COMPILED, _IMPORTED = 1, 2

_GUEST = Path(__file__).with_name("guest")
_BOOT = """
import sys
sys.path[:] = ["/package"]
sys.path_importer_cache.clear()
sys.dont_write_bytecode = True
import _toolcrib.library, _toolcrib.main
_toolcrib.main.boot()
"""


@cache
def _zones() -> dict[str, bytes]:
    spec = find_spec("tzdata")
    assert spec and spec.origin
    root = Path(spec.origin).with_name("zoneinfo")
    files = (path for path in root.rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc"))
    return {f"share/zoneinfo/{path.relative_to(root)}": path.read_bytes() for path in files}


class Guide(Relay):
    same_in_every_call = (b'["library"', b'["seed"')

    def __init__(self, session: Session, library: zipfile.ZipFile, plan: imports.Plan | None, checking: bool) -> None:
        super().__init__(session)
        self._library = library
        self._plan = plan
        self._checking = checking
        self.problems: list[Problem] = []
        self.entry_points: list[int] = []

    @operation
    def booted(self, _: bytes, *entry_points: int) -> None:
        self.entry_points = list(entry_points)

    @operation
    def library(self, _: bytes, name: str | None) -> Answer:
        """A standard module's bytecode, or with no name the list of them."""
        return (self._library.namelist(), b"") if name is None else (None, self._library.read(name))

    @operation
    def plan(self, _: bytes) -> Answer:
        assert self._plan
        return {**vars(self._plan), "outside": list(map(tuple, self._plan.outside)), "checking": self._checking}, b""

    @operation
    def problem(self, _: bytes, file: str, line: int | None, message: str) -> None:
        if self._checking:
            self.problems.append(Problem(file, line, message))

    @operation
    def seed(self, _: bytes) -> Answer:
        """For `random`, while the program's imports run. If they draw on it, the guest asks for `input` too."""
        return None, os.urandom(32)

    @operation
    def input(self, body: bytes) -> Answer:
        return super().input(body)[0], os.urandom(32)

    @operation
    def fail(self, _: bytes, message: str, file: str | None, line: int | None, code: str | None) -> None:
        if message == "MemoryError":
            raise self.session.meter.out_of_memory()
        known = file in self.session.invocation.program.files and isinstance(line, int) and 0 < line < 2**31
        raise self.session.thrown(str(message), code, *((file, line) if known else (None, None)))


class Python:
    def __init__(self) -> None:
        key = artefacts.key(
            sources=("python/build.py", "python/glue.wat"),
            packages=("componentize-py",),
            content=repr(signatures(Libc)).encode(),
        )
        folder = artefacts.obtain("runtime.sandbox.python.build", f"python-{key}", seconds=900)
        self._code = Code(load_module(folder / "python.code"), "host", Libc)
        self._errno: int = json.loads((folder / "addresses.json").read_bytes())["errno"]
        self._library = zipfile.ZipFile(folder / "library.zip")
        self._standard = {name.partition(".")[0] for name in self._library.namelist()} | sys.stdlib_module_names

        ours = {f"_toolcrib/{path.name}": path.read_bytes() for path in _GUEST.glob("*.py")}
        session = Session(Invocation(Program(Kind.PYTHON, "", ours, ""), "", b""), COMPILE_LIMITS)
        blank = Image(zlib.decompress((folder / "python.memory").read_bytes()))
        with Instance(self._code, blank, session.meter) as instance:
            guide, *_ = self._start(instance, session, None)
            instance.call(b"PyGILState_Ensure")
            address = instance.call(b"malloc", len(_BOOT) + 1)
            instance.memory.write(address, _BOOT.encode() + b"\0")
            if instance.call(b"PyRun_SimpleStringFlags", address, 0):
                raise Trapped(session.finish(None).logs)
            self._compile, self._import, self._run = guide.entry_points
            self._image = Image(instance.memory.view)

    def run(self, session: Session) -> None:
        meter = session.meter
        prepared = snapshots.prepared(session.invocation.program, self._plan, meter)
        image, stage = prepared.snapshot()
        with Instance(self._code, image or self._image, meter) as instance:
            try:
                guide, files, libc = self._start(instance, session, prepared.state)
                if stage < _COMPILED:
                    with meter.uncharged():
                        self._call(instance, self._compile)
                        if prepared.deserves_snapshot(meter.cpu()):
                            prepared.capture(instance, self._image, _COMPILED)
                if stage < _IMPORTED and len(prepared.state.files) > 1:
                    libc.pristine = guide.pristine = True  # only the standard library has run, and is renewed each time
                    self._call(instance, self._import)
                    if guide.pristine and files.pristine and libc.pristine and prepared.deserves_snapshot(meter.cpu()):
                        prepared.capture(instance, self._image, _IMPORTED)
                self._call(instance, self._run)
            except Exit as end:
                return session.exit(end.status)
            except Trapped as trap:
                if trap.is_stack_overflow:
                    raise Halt(ErrorCode.TOOL_ERROR, "RecursionError: the stack overflowed") from None
                raise
        return session.exit(0)

    def check(self, program: Program) -> list[Problem]:
        session = Session(Invocation(program, "", b""), COMPILE_LIMITS)
        with Instance(self._code, self._image, session.meter) as instance, session.meter.uncharged():
            guide, *_ = self._start(instance, session, self._plan(program), checking=True)
            self._call(instance, self._compile)
        return guide.problems

    def _plan(self, program: Program) -> imports.Plan:
        return imports.plan(program, self._standard)

    def _start(
        self, instance: Instance, session: Session, plan: imports.Plan | None, checking: bool = False
    ) -> tuple[Guide, Filesystem, Libc]:
        guide, files = Guide(session, self._library, plan, checking), session.filesystem()
        files.root.entries["usr"] = read_only(_zones)
        instance.start(libc := Libc(instance.memory, files, guide, self._errno))
        return guide, files, libc

    def _call(self, instance: Instance, function: int) -> None:
        if not instance.call(b"PyObject_CallNoArgs", function):
            raise Trapped("Python failed while it reported an error")


def load() -> Python:
    return Python()
