"""Runs and checks WASI command modules."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from time import monotonic

import wasmtime
from cachetools import TTLCache

from runtime.sandbox.engine import artefacts
from runtime.sandbox.engine.instance import Code, Instance, function_type, signatures
from runtime.sandbox.engine.instance import load as load_module
from runtime.sandbox.errors import Exit, Halt
from runtime.sandbox.session import Session
from runtime.sandbox.system.wasi import NAMESPACE, Wasi
from runtime.sandbox.types import DATA_FOLDER, PACKAGE_FOLDER, ErrorCode, Problem, Program

MOST_COMPILE_SECONDS = 90
PREOPENS = {DATA_FOLDER: DATA_FOLDER, PACKAGE_FOLDER: PACKAGE_FOLDER, "/tmp": DATA_FOLDER}

_HEADER = b"\0asm\1\0\0\0"


def _compile(content: bytes) -> Code | list[str]:
    """The code, or what is wrong with it."""
    if not content.startswith(_HEADER):
        what = "a Wasm component" if content.startswith(_HEADER[:4]) else "not a Wasm binary"
        return [f"the file is {what}: build a WASI preview 1 module (the target wasm32-wasip1)"]
    name = "wasm-" + artefacts.key(sources=("wasm/build.py",), content=content)
    try:
        folder = artefacts.obtain("runtime.sandbox.wasm.build", name, seconds=MOST_COMPILE_SECONDS, content=content)
    except artefacts.BuildFailed as error:
        return [f"the module can't be compiled: {error}"]
    module = load_module(folder / "module.code")
    return _faults(module) or Code(module, NAMESPACE, Wasi, authored=True)


def _shape(kind: object) -> tuple[list[str], list[str]] | None:
    return ([*map(str, kind.params)], [*map(str, kind.results)]) if isinstance(kind, wasmtime.FuncType) else None


def _faults(module: wasmtime.Module) -> list[str]:
    offered, faults = signatures(Wasi), []
    for entry in module.imports[:1000]:
        name = f"{entry.module}.{entry.name}"[:200]
        if entry.module != NAMESPACE or entry.name not in offered:
            faults.append(f'unknown import "{name}": a module can import only the functions of {NAMESPACE}')
        elif _shape(entry.type) != _shape(function_type(offered[entry.name])):
            faults.append(f'the import "{name}" does not have the type that WASI gives it')
    if [_shape(entry.type) for entry in module.exports if entry.name == "_start"] != [([], [])]:
        faults.append('the module is not a WASI command: it must export "_start", with no parameters or results')
    return faults


class Wasm:
    def __init__(self) -> None:
        self._compiler = ThreadPoolExecutor(max_workers=2, thread_name_prefix="sandbox-compiler")
        self._recent: TTLCache[tuple[str, str], Future[Code | list[str]]] = TTLCache(maxsize=64, ttl=600)
        self._lock = threading.Lock()

    def run(self, session: Session) -> None:
        invocation, meter = session.invocation, session.meter
        compiled = self._compiled(invocation.program)
        if not compiled.done():
            with meter.uncharged(wall_ms=2000 * MOST_COMPILE_SECONDS):
                while not compiled.done():
                    wait([compiled], meter.nap(monotonic() + 1))
        if isinstance(code := compiled.result(), list):
            raise Halt(ErrorCode.TOOL_ERROR, "; ".join(code), invocation.program.entry)
        argv, status = [invocation.program.entry, *invocation.argv], 0
        with Instance(code, None, meter) as instance:
            try:
                instance.start(Wasi(instance.memory, meter, session.filesystem(), argv, session.environment, PREOPENS))
                instance.call(b"_start")
            except Exit as end:
                status = end.status
        session.exit(status)

    def check(self, program: Program) -> list[Problem]:
        code = self._compiled(program).result()
        return [Problem(program.entry, None, fault) for fault in code] if isinstance(code, list) else []

    def _compiled(self, program: Program) -> Future[Code | list[str]]:
        key = program.digest, program.entry
        with self._lock:
            found = self._recent.get(key)
            if found is None or (found.done() and found.exception()):
                found = self._recent[key] = self._compiler.submit(_compile, program.files[program.entry])
            return found


def load() -> Wasm:
    artefacts.root()
    return Wasm()
