"""Gives the interpreter what belongs to one call: arguments, environment and a random seed."""

import os
import sys
import time
from typing import Any

from .library import library
from .relay import ask

_Environment: Any = type(os.environ)
_variables: dict[bytes, bytes] = vars(os.environ)["_data"]
_started = False
_keep_seed = False


def start() -> None:
    global _started
    if _started:
        return
    _started = True
    given, fresh = ask("input")
    _restore()
    vars(sys).setdefault("argv", given["argv"])  # an import may have set its own
    os.environ.update(given["environment"])
    if not _keep_seed:
        seed(fresh)
    if logging := library.loaded.get("logging"):
        logging._startTime = time.time_ns()


def seed(data: bytes) -> None:
    library.loaded["random"].seed(int.from_bytes(data))


def early(action: Any) -> None:
    """Runs `action` before the call has started. Its first look at anything of the call's starts it after all."""
    global _keep_seed
    random = library.loaded["random"]
    seed(ask("seed")[1])
    state, _keep_seed = random.getstate(), True
    vars(sys)["__getattr__"] = lambda name: _demanded(sys, name, "argv")
    _Environment.__getattr__ = lambda environment, name: _demanded(environment, name, "_data")
    for environment in (os.environ, os.environb):
        del vars(environment)["_data"]
    action()
    if random.getstate() != state:
        start()
    _keep_seed = False


def _demanded(owner: object, name: str, hidden: str) -> Any:
    if name != hidden:
        raise AttributeError(f"{'sys' if owner is sys else 'os.environ'} has no attribute {name!r}")
    start()
    return vars(owner)[name]


def _restore() -> None:
    if vars(sys).pop("__getattr__", None):
        del _Environment.__getattr__
        for environment in (os.environ, os.environb):
            vars(environment)["_data"] = _variables
