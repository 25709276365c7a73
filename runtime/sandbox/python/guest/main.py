"""The three things that the host asks of the guest: to start up, to compile a program, and to run it."""

import atexit
import builtins
import gc
import os
import sys
import time
from _frozen_importlib_external import SourceFileLoader
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any

from .library import library
from .relay import ask

_PACKAGE = "/package/"
_COMPILE_SECONDS = 2.5
"""After this long, the rest of a large program is left to be compiled when it is imported."""
_LOADED_LATE = {"datetime": ["_strptime"], "zoneinfo": ["importlib.resources"]}

_compiled: dict[str, CodeType] = {}


def _code(path: str) -> CodeType:
    if path not in _compiled:
        with open(path, "rb") as file:  # noqa: PTH123
            code = compile(file.read(), path, "exec", dont_inherit=True)
        if not path.startswith(_PACKAGE):  # a scratch file may change
            return code
        _compiled[path] = code
    return _compiled[path]


def boot() -> None:
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", encoding="utf-8", errors="backslashreplace", buffering=1, closefd=False)  # noqa: SIM115
    vars(sys).update(__stdin__=sys.stdin, __stdout__=sys.stdout, __stderr__=sys.stderr)
    os.environ.clear()
    os.environ["PYTHONTZPATH"] = "/usr/share/zoneinfo"
    SourceFileLoader.get_code = lambda loader, name: _code(loader.path)  # type: ignore[method-assign, assignment, attr-defined]
    sys.modules["gateway"] = import_module("_toolcrib.gateway")
    for name in list(sys.modules):
        if name == "app" or name.startswith(("wit_world", "componentize_py", "poll_loop")):
            del sys.modules[name]
    _compiled.clear()
    sys.path.clear()
    sys.path_importer_cache.clear()
    ask("booted", id(prepare), id(run))


def prepare() -> None:
    """Compiles the program and imports the standard modules that it names. None of the program runs."""
    plan = ask("plan")[0]
    deadline = time.monotonic() + _COMPILE_SECONDS
    _import_outside(plan["outside"], deadline)
    for file in plan["files"]:
        if time.monotonic() > deadline and file != plan["files"][0]:
            break
        try:
            _code(_PACKAGE + file)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            ask("problem", file, getattr(error, "lineno", None) or None, _message(error))
    sys.path[:] = [(_PACKAGE + root).rstrip("/") for root in plan["roots"]]
    # As in any Python, a file beside the script goes before the standard module of the same name.
    own = {name.removesuffix(".py") for root in sys.path for name in os.listdir(root) if _is_module(root, name)}  # noqa: PTH208
    for name, module in list(sys.modules.items()):
        origin = getattr(module.__spec__, "origin", None) if hasattr(module, "__spec__") else None
        if name.partition(".")[0] in own and origin not in ("built-in", "frozen"):
            del sys.modules[name]
    gc.collect()
    gc.freeze()


def _is_module(root: str, name: str) -> bool:
    return name.endswith(".py") or os.access(f"{root}/{name}/__init__.py", os.F_OK)


def _import_outside(uses: list[Any], deadline: float) -> None:
    for file, line, name, certain in uses:
        try:
            if name.startswith("."):
                raise ModuleNotFoundError(name=name)
            if time.monotonic() < deadline:
                for each in (name, *_LOADED_LATE.get(name, ())):
                    import_module(each)
        except Exception as error:
            if not certain:
                continue
            if name in library.names or f"{name}.__init__" in library.names or name in sys.stdlib_module_names:
                ask("problem", file, line, f'the standard module "{name}" is not available in the sandbox ({error})')
            else:
                ask("problem", file, line, f'can\'t find the module "{name}": put it in the package, or in vendor/')


def run() -> None:
    start, seed = ask("input")
    sys.argv = start["argv"]
    os.environ.update(start["environment"])
    _refresh(seed)
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__=sys.argv[0], __builtins__=builtins)
    status: object = 0
    try:
        try:
            exec(_code(sys.argv[0]), vars(main))
        except SystemExit as end:
            status = end.code or 0
        atexit._run_exitfuncs()
        if not isinstance(status, int):
            print(status, file=sys.stderr)
        _flush()
        vars(main).clear()  # closes, and so flushes, the files that the script left open
    except BaseException as error:
        _fail(error)
    if status:
        os._exit((status & 0xFF or 1) if isinstance(status, int) else 1)


def _refresh(seed: bytes) -> None:
    """Renews what standard modules noted when they were imported, before the snapshot."""
    if random := library.loaded.get("random"):
        random.seed(int.from_bytes(seed))
    if logging := library.loaded.get("logging"):
        logging._startTime = time.time_ns()


def _flush() -> None:
    for stream in (sys.stdout, sys.__stdout__, sys.stderr, sys.__stderr__):
        try:  # noqa: SIM105 - contextlib may not be loaded
            stream.flush()  # type: ignore[union-attr]
        except (ValueError, AttributeError):  # closed, detached or None
            pass


def _message(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return (f"{type(error).__name__}: {text}" if text else type(error).__name__).encode(errors="replace").decode()


def _fail(error: BaseException) -> None:
    places, trace = [], error.__traceback__
    while trace:
        places.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno, trace.tb_frame.f_code.co_name))
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno, "<module>"))
    places = [(file.removeprefix(_PACKAGE), line, name) for file, line, name in places if file.startswith(_PACKAGE)]
    places = [place for place in places if not place[0].startswith("_toolcrib/")]
    own = [place for place in places if not place[0].startswith("vendor/")] or places or [(None, None, None)]  # type: ignore[list-item]
    cause: BaseException | None = error
    code = None
    for _ in range(8):
        if cause is not None:
            code, cause = code or getattr(cause, "reason_code", None), cause.__cause__
    _flush()
    frames = "".join(f'  File "{file}", line {line}, in {name}\n' for file, line, name in places[-20:])
    os.write(2, f"Traceback (most recent call last):\n{frames}".encode(errors="replace"))
    ask("fail", _message(error), *own[-1][:2], code if isinstance(code, str) else None)
