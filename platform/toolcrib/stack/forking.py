"""Children that begin as copies of this process, so that they share its imports' time and memory."""

import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Callable

from setproctitle import setproctitle

from foundation.errors import Refusal
from toolcrib.stack.lifetime import end_with_parent


class Fork:
    """As much of `subprocess.Popen` as a supervisor needs. This process must have no threads and no connections."""

    def __init__(self, title: str, run: Callable[[], None]) -> None:
        self._process = multiprocessing.get_context("fork").Process(target=_begin, args=(title, run, os.getpid()))
        self._process.start()

    def poll(self) -> int | None:
        return self._process.exitcode

    def wait(self, timeout: float | None = None) -> int:
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired(self._process.name, timeout or 0)
        return self._process.exitcode

    def send_signal(self, how: int) -> None:
        if self._process.pid and self.poll() is None:
            os.kill(self._process.pid, how)


def _begin(title: str, run: Callable[[], None], parent: int) -> None:
    end_with_parent()
    if os.getppid() != parent:
        return
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, signal.SIG_DFL)
    setproctitle(title)
    try:
        run()
    except Refusal as refusal:
        sys.exit(f"Error: {refusal.message}")
