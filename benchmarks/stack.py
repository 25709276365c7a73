"""A stack of its own for a benchmark, with this process's Django connected to it."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import psutil

from toolcrib import servers
from toolcrib.home import Home
from toolcrib.stack import background

LOOPBACK = {"TOOLCRIB_EGRESS_ALLOW": "127.0.0.1/32"}


@contextmanager
def fresh_home() -> Iterator[Home]:
    for name in [
        name for name in os.environ if name.startswith("TOOLCRIB_") or name.endswith(("DATABASE_URL", "REDIS_URL"))
    ]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="toolcrib-bench-") as folder:
        yield Home(Path(folder))


def processes(supervisor: int, word: str) -> list[psutil.Process]:
    """Those of a stack's processes that have the word in their name or title."""
    children = psutil.Process(supervisor).children()
    return [child for child in children if word in [child.name(), *" ".join(child.cmdline()).split()]]


def started(home: Home, port: int) -> AbstractContextManager[subprocess.Popen[bytes]]:
    """The defaults of `toolcrib up`, except that tools may reach loopback."""
    return background.running(home, port, LOOPBACK)


@contextmanager
def running(home: Home, port: int) -> Iterator[subprocess.Popen[bytes]]:
    with started(home, port) as process:
        os.environ["TOOLCRIB_HOME"] = str(home.path)
        servers.set_up_django()
        from toolcrib import celery  # noqa: F401  Messages go through this app.

        yield process
