"""What the host asks of the guest: to start up, to compile a program, to run its first imports, and to run it."""

import ast
import atexit
import builtins
import gc
import itertools
import os
import sys
import time
from _frozen_importlib_external import SourceFileLoader
from collections.abc import Callable
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any

from . import call
from .library import library
from .relay import ask

_PACKAGE = "/package/"
_COMPILE_SECONDS = 2.5
"""After this long, the rest of a large program is left to be compiled when it is imported."""
_IMPORTS = "the script's first imports"
_PATH_CALLS = ("sys.path.insert", "sys.path.append")
_LOADED_LATE = {"datetime": ["_strptime"], "zoneinfo": ["importlib.resources"]}

_compiled: dict[str, CodeType] = {}
_main = ModuleType("__main__")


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
    del sys.argv
    os.environ.clear()
    os.environ["PYTHONTZPATH"] = "/usr/share/zoneinfo"
    SourceFileLoader.get_code = lambda loader, name: _code(loader.path)  # type: ignore[method-assign, assignment, attr-defined]
    sys.modules["gateway"] = import_module("_toolcrib.gateway")
    for name in list(sys.modules):
        if name == "app" or name.startswith(("wit_world", "componentize_py", "poll_loop")):
            del sys.modules[name]
    sys.modules["__main__"] = _main
    vars(_main)["__builtins__"] = builtins
    _compiled.clear()
    sys.path.clear()
    sys.path_importer_cache.clear()
    ask("booted", id(prepare), id(import_first), id(run))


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
    _main.__file__ = _PACKAGE + plan["files"][0]
    if len(plan["files"]) > 1:
        _compiled[_IMPORTS] = _first_imports(_main.__file__)
    sys.path[:] = [(_PACKAGE + root).rstrip("/") for root in plan["roots"]]
    # As in any Python, a file beside the script goes before the standard module of the same name.
    own = {name.removesuffix(".py") for root in sys.path for name in os.listdir(root) if _is_module(root, name)}  # noqa: PTH208
    for name, module in list(sys.modules.items()):
        origin = getattr(module.__spec__, "origin", None) if hasattr(module, "__spec__") else None
        if name.partition(".")[0] in own and origin not in ("built-in", "frozen"):
            del sys.modules[name]
    gc.collect()
    gc.freeze()


def _first_imports(path: str) -> CodeType:
    """Running these again with the rest of the script changes nothing, apart from a repeated entry in `sys.path`."""

    def is_early(statement: ast.stmt) -> bool:
        if not isinstance(statement, ast.Expr):
            return isinstance(statement, ast.Import | ast.ImportFrom)
        value = statement.value
        return isinstance(value, ast.Constant) or (
            isinstance(value, ast.Call) and ast.unparse(value.func) in _PATH_CALLS
        )

    statements = []
    if path in _compiled:  # if not, running it reports why
        with open(path, "rb") as file:  # noqa: PTH123
            statements = list(itertools.takewhile(is_early, ast.parse(file.read()).body))
    return compile(ast.Module(statements, []), path, "exec", dont_inherit=True)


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


def _guarded(action: Callable[[], None], *, is_last: bool) -> None:
    """Runs authored code, and ends the process as Python would if it raises, exits or is the last."""
    try:
        try:
            action()
            if not is_last:
                return
            status: object = 0
        except SystemExit as end:
            status = end.code or 0
        atexit._run_exitfuncs()
        if not isinstance(status, int):
            print(status, file=sys.stderr)
        _flush()
        vars(_main).clear()  # closes, and so flushes, the files that the script left open
    except BaseException as error:
        _fail(error)
    if status or not is_last:
        os._exit(status and ((status & 0xFF or 1) if isinstance(status, int) else 1))  # type: ignore[arg-type]


def import_first() -> None:
    """Runs the imports that the script starts with. If they see nothing of the call, the host snapshots the result."""
    _guarded(lambda: call.early(lambda: exec(_compiled[_IMPORTS], vars(_main))), is_last=False)
    gc.freeze()


def run() -> None:
    call.start()
    _guarded(lambda: exec(_code(_main.__file__ or ""), vars(_main)), is_last=True)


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
