"""Measures one run against its limits, and ends it when one is passed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, sleep, thread_time

from runtime.sandbox.errors import Halt
from runtime.sandbox.types import ErrorCode, Limits, Usage

COMPILE_LIMITS = Limits(wall_ms=30_000, cpu_ms=5_000, memory_mb=512)
"""For parsing and compiling a package's source, which runs none of it."""

_LONGEST_NAP = 0.1


class Meter:
    """Belongs to the thread that does the run, whose CPU time it reads: work that the host does for a guest counts."""

    def __init__(self, limits: Limits, stop: threading.Event | None = None) -> None:
        self.limits = limits
        self.peak_memory = 0
        self.halt: Halt | None = None
        """Set where raising is impossible. The next check raises it."""
        self._stop = stop
        self._activity = "The tool"
        self._wall_start = monotonic()
        self._cpu_start = thread_time()

    def wall(self) -> float:
        return monotonic() - self._wall_start

    def cpu(self) -> float:
        return thread_time() - self._cpu_start

    def check(self) -> None:
        if self.halt:
            raise self.halt
        if self._stop and self._stop.is_set():
            raise Halt(ErrorCode.STOPPED, "The call was stopped.")
        limits = self.limits
        if self.cpu() * 1000 > limits.cpu_ms:
            raise Halt(ErrorCode.CPU_EXCEEDED, f"{self._activity} used more than {limits.cpu_ms:,} ms of CPU.")
        if self.wall() * 1000 >= limits.wall_ms:
            raise Halt(ErrorCode.WALL_TIME_EXCEEDED, f"{self._activity} took longer than {limits.wall_ms:,} ms.")

    def usage(self, network_bytes: int) -> Usage:
        """Ends the measurement."""
        self.halt = None  # its traceback leads back here, and would keep the whole run alive
        return Usage(int(self.cpu() * 1e6), int(self.wall() * 1e6), self.peak_memory, network_bytes)

    def out_of_memory(self) -> Halt:
        message = f"{self._activity} needed more than {self.limits.memory_mb:,} MB of memory."
        return Halt(ErrorCode.MEMORY_EXCEEDED, message)

    def nap(self, until: float) -> float:
        """How long the thread may block, on its way to the `monotonic()` time `until`, before it must check again."""
        self.check()
        deadline = self._wall_start + self.limits.wall_ms / 1000
        return max(0.0, min(min(until, deadline) - monotonic(), _LONGEST_NAP))

    def sleep(self, seconds: float) -> None:
        until = monotonic() + seconds
        while monotonic() < until:
            sleep(self.nap(until))

    @contextmanager
    def uncharged(self, wall_ms: int = COMPILE_LIMITS.wall_ms) -> Iterator[None]:
        """Stops the clocks, for work that a later call won't repeat. That work has `COMPILE_LIMITS` on its time."""
        limits, activity, wall, cpu = self.limits, self._activity, self.wall(), self.cpu()
        self.limits = Limits(wall_ms, COMPILE_LIMITS.cpu_ms, limits.memory_mb)
        self._activity, self._wall_start, self._cpu_start = "Compiling the source", monotonic(), thread_time()
        try:
            yield
        finally:
            self.limits, self._activity = limits, activity
            self._wall_start, self._cpu_start = monotonic() - wall, thread_time() - cpu
