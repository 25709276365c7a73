"""The sandbox's entry points. An engine is loaded only when something is first run, checked or prepared."""

import logging
import threading
from collections.abc import Iterable
from dataclasses import astuple
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec
from time import monotonic
from typing import TYPE_CHECKING, Protocol

from runtime.sandbox import settings
from runtime.sandbox.errors import Halt, Trapped
from runtime.sandbox.types import ErrorCode, Failure, Invocation, Kind, Limits, Outcome, Problem, Program

if TYPE_CHECKING:
    from runtime.sandbox.session import Session

logger = logging.getLogger(__name__)

DESCRIBE = "\0describe"
"""In place of an action's id, asks a module what it exports."""

_RETRY_SECONDS = 60
_MOST_PROBLEMS = 100
_JS = ("runtime.sandbox.js.runtime", "quickjs_rs")
_RUNTIMES = {
    Kind.JAVASCRIPT: _JS,
    Kind.MODULE: _JS,
    Kind.NODE: _JS,
    Kind.PYTHON: ("runtime.sandbox.python.runtime", "componentize_py"),
    Kind.WASM: ("runtime.sandbox.wasm.runtime", "wasmtime"),
}


class Runtime(Protocol):
    def run(self, session: "Session") -> None:
        """Leaves a result or an input request in the session, or raises `Halt` or `Trapped`."""

    def check(self, program: Program) -> list[Problem]: ...


_loaded: dict[str, Runtime] = {}
_broken: dict[str, tuple[str, float]] = {}
_locks = {module: threading.Lock() for module, _ in _RUNTIMES.values()}


def run(invocation: Invocation) -> Outcome:
    """Runs one call in a fresh instance. Safe from any thread, and raises for nothing that a guest does."""
    try:
        runtime = _runtime(invocation.program.kind)
        limits = _capped(invocation.limits, settings.ceilings())
    except Halt as halt:
        return Outcome(failure=halt.failure)
    session = _session_class()(invocation, limits)
    failure = None
    try:
        if invocation.program.entry not in invocation.program.files:
            raise Halt(ErrorCode.TOOL_ERROR, "The entry file is not in the package.", invocation.program.entry)
        runtime.run(session)
    except Halt as halt:
        failure = halt.failure
    except Trapped as trap:
        failure = Failure(ErrorCode.TOOL_ERROR, f"The tool crashed: {trap}.")
    except Exception:
        logger.exception("The sandbox failed in call %s", invocation.call_id)
        failure = Failure(ErrorCode.TOOL_ERROR, "The sandbox failed. The worker's log has the cause.")
    return session.finish(failure)


def describe(program: Program) -> Outcome:
    """Runs a `module` program's top level, with no network or secrets. The result is JSON that lists its exports.

    `default` says whether the default export is a `Tool`. `tools` has each `defineTool` value: `id` (the action to run
    it by), `description`, `inputSchema`, `subsystem` (an id or null) and `approval` (a boolean). `subsystems` has each
    `defineSubsystem` value: `id`, `name`, `tools` (action ids) and `approvals`.
    """
    if program.kind != Kind.MODULE:
        raise ValueError(f"only a module can be described, not a {program.kind} program")
    return run(Invocation(program, DESCRIBE, b"{}", limits=Limits(wall_ms=20_000, cpu_ms=5_000, memory_mb=256)))


def check(program: Program) -> list[Problem]:
    """What is wrong with a program's source. It runs none of that source."""
    if program.entry not in program.files:
        return [Problem(program.entry, None, "the entry file is not in the package")]
    try:
        problems = _runtime(program.kind).check(program)
    except Halt as halt:
        return [Problem(halt.failure.file or program.entry, halt.failure.line, halt.failure.message)]
    except Trapped as trap:
        return [Problem(program.entry, None, f"the source can't be compiled: {trap}")]
    return sorted(set(problems), key=lambda problem: (problem.file, problem.line or 0, problem.message))[
        :_MOST_PROBLEMS
    ]


def unavailable(kind: Kind) -> str | None:
    """Why programs of this kind can't run, as far as this process knows. It builds and loads nothing."""
    try:
        settings.validate()
    except settings.BadSetting as error:
        return str(error)
    module, package = _RUNTIMES[kind]
    if kind not in settings.runtimes():
        return f"The {kind} runtime is switched off: TOOLCRIB_RUNTIMES doesn't list it."
    if missing := _missing(package):
        return f"The {kind} runtime is missing: the Python package {missing} is not installed."
    reason, until = _broken.get(module, ("", 0.0))
    return f"The {kind} runtime is broken: {reason}" if monotonic() < until else None


def prepare(kinds: Iterable[Kind] = tuple(Kind)) -> dict[Kind, str]:
    """Builds and loads runtimes now, and not in their first call. Returns the reason for each that is unavailable."""
    reasons = {}
    for kind in kinds:
        try:
            _runtime(kind)
        except Halt as halt:
            reasons[kind] = halt.failure.message
    return reasons


def give_back_memory() -> None:
    """For a process that lives long to call every few seconds."""
    if _loaded:
        import_module("runtime.sandbox.engine.memory").give_back()


def _runtime(kind: Kind) -> Runtime:
    module = _RUNTIMES[kind][0]
    if module not in _loaded:
        with _locks[module]:
            if module not in _loaded and not unavailable(kind):
                try:
                    _loaded[module] = import_module(module).load()
                except Exception as error:
                    logger.exception("Can't load the %s runtime", kind)
                    _broken[module] = str(error), monotonic() + _RETRY_SECONDS
    if reason := unavailable(kind):
        raise Halt(ErrorCode.UNAVAILABLE, reason)
    return _loaded[module]


@cache
def _missing(package: str) -> str | None:
    return next((name for name in ("wasmtime", package) if find_spec(name) is None), None)


@cache
def _session_class() -> type["Session"]:
    from runtime.sandbox.session import Session

    return Session


@lru_cache(maxsize=256)
def _capped(limits: Limits, ceilings: Limits) -> Limits:
    return Limits(*map(min, astuple(limits), astuple(ceilings)))
