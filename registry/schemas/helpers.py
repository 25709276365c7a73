"""Processes that run checks whose cost is unknown. The kernel kills one that passes its CPU time.

A request is three lines: the check with its seconds for compiling and for checking, the schema, and the value.
The answer is one line.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any

from registry.schemas import checks

_MAX_HELPERS = 4
_MAX_MEMORY = 2**30

_idle: list["subprocess.Popen[bytes]"] = []
_places = threading.BoundedSemaphore(_MAX_HELPERS)


class TooCostly(Exception):
    pass


def ask(check: str, schema: bytes, value: bytes, compiling: float, checking: float) -> Any:
    with _places:
        helper = _take()
        assert helper.stdin and helper.stdout
        answer = b""
        try:
            with suppress(BrokenPipeError):
                helper.stdin.write(b"%s %f %f\n%s\n%s\n" % (check.encode(), compiling, checking, schema, value))
                helper.stdin.flush()
                answer = helper.stdout.readline()
        finally:
            if answer.endswith(b"\n"):
                _idle.append(helper)
            else:
                _discard(helper)
    if not answer.endswith(b"\n"):
        raise TooCostly
    return json.loads(answer)


def _take() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        while (helper := _idle.pop()).poll() is not None:
            _discard(helper)
        return helper
    helper = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as helpers; helpers.serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    assert helper.stdout
    if not helper.stdout.readline():
        _discard(helper)
        raise RuntimeError("The process that checks schemas did not start.")
    return helper


def _discard(helper: "subprocess.Popen[bytes]") -> None:
    helper.kill()
    with suppress(BrokenPipeError), helper:
        pass


@lru_cache(maxsize=64)
def _compiled(schema: bytes) -> Any:
    return checks.compiled(json.loads(schema))


def serve() -> None:
    """It ends when its parent does, since that closes its input."""
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))
    print(flush=True)
    lines = sys.stdin.buffer
    for request in lines:
        (check, compiling, checking), schema, value = request.decode().split(), next(lines), next(lines)
        signal.setitimer(signal.ITIMER_PROF, float(compiling))
        if check == "faults":
            answer = checks.faults(json.loads(schema))
        else:
            validator = _compiled(schema)
            signal.setitimer(signal.ITIMER_PROF, float(checking))
            answer = checks.BY_NAME[check](validator, json.loads(value), len(value))
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(answer), flush=True)
