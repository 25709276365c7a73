"""Sharing a worker fairly. Each workspace has lanes of its own, so its flood of calls waits only for itself.

A call that finds its lane full stays `queued` in the database, and this worker remembers it. If the worker goes, the
sweeper offers the call to another.
"""

import logging
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from enum import IntEnum

from cachetools import LRUCache

from runtime.calls.dispatch import Hint
from runtime.sandbox.types import Usage

THREADS = 384
_HEAVY_SECONDS = 0.025

logger = logging.getLogger(__name__)


class Width(IntEnum):
    """How many calls of one workspace a worker runs at once, by what it has seen of their tools."""

    COMPUTING = 1
    UNKNOWN = 8
    WAITING = 96


@contextmanager
def _on_half_the_cores() -> Iterator[None]:
    """For this thread alone. Every worker on the machine picks the same half."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[len(cores) // 2 :])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@dataclass
class _Lane:
    running: int = 0
    parked: dict[str, Hint] = field(default_factory=dict)


class Lanes:
    def __init__(self, execute: Callable[[str], Usage | None]) -> None:
        """`execute` returns what the call used, if it ran."""
        self._execute = execute
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="call")
        self._lock = threading.Lock()
        self._lanes: defaultdict[tuple[str, Width], _Lane] = defaultdict(_Lane)
        self._widths: LRUCache[str, Width] = LRUCache(50_000)
        self._probes: dict[int, tuple[str, float, float]] = {}
        """For each thread that runs an unknown tool: the tool, and the wall and CPU clocks when it began."""
        self._last_quick = -math.inf
        self._closed = False

    def offer(self, hints: Iterable[Hint]) -> None:
        """Start the calls that have room. One of them runs on this thread."""
        with self._lock:
            starting = self._place(hints)
        for hint, width in starting[1:]:
            self._threads.submit(self._serve, hint, width)
        if starting:
            self._serve(*starting[0])

    def _place(self, hints: Iterable[Hint]) -> list[tuple[Hint, Width]]:
        starting = []
        for hint in hints if not self._closed else ():
            width = self._widths.get(hint.tool, Width.UNKNOWN)
            lane = self._lanes[hint.workspace, width]
            if lane.running < width:
                lane.running += 1
                starting.append((hint, width))
            else:
                lane.parked[hint.call] = hint
        return starting

    def _serve(self, hint: Hint, width: Width) -> None:
        usage, thread = None, threading.get_ident()
        if width == Width.UNKNOWN:
            self._probes[thread] = (hint.tool, time.monotonic(), time.thread_time())
        try:
            with self._cores_for(width):
                usage = self._execute(hint.call)
        except Exception:
            logger.exception("Call %s was left to the sweeper", hint.call)
        with self._lock:
            self._probes.pop(thread, None)
            if usage:
                computes = usage.cpu_us > _HEAVY_SECONDS * 1e6 and not usage.network_bytes
                self._widths[hint.tool] = Width.COMPUTING if computes else Width.WAITING
            self._lanes[hint.workspace, width].running -= 1
            self._refill(hint.workspace, width)

    def _cores_for(self, width: Width) -> AbstractContextManager[None]:
        """A quick call wakes a dozen threads in turn. It stays quick only if some core is free of long computations."""
        now = time.monotonic()
        if width == Width.WAITING:
            self._last_quick = now
        return _on_half_the_cores() if width == Width.COMPUTING and now < self._last_quick + 1 else nullcontext()

    def _refill(self, workspace: str, width: Width) -> None:
        lane = self._lanes[workspace, width]
        while lane.parked and lane.running < width and not self._closed:
            for hint, placed in self._place([lane.parked.pop(next(iter(lane.parked)))]):
                self._threads.submit(self._serve, hint, placed)
        if not lane.running and not lane.parked:
            del self._lanes[workspace, width]

    def reconsider(self) -> None:
        """A tool that has run for a while on little CPU is waiting, and need not end before others like it start."""
        with self._lock:
            for thread, (tool, since, cpu) in self._probes.items():
                used = time.clock_gettime(time.pthread_getcpuclockid(thread)) - cpu
                if time.monotonic() - since > 0.5 and used < _HEAVY_SECONDS:
                    self._widths.setdefault(tool, Width.WAITING)
            for lane in [lane for (_, width), lane in self._lanes.items() if width == Width.UNKNOWN]:
                known = [lane.parked.pop(call) for call, hint in list(lane.parked.items()) if hint.tool in self._widths]
                for hint, width in self._place(known):
                    self._threads.submit(self._serve, hint, width)

    def close(self) -> list[Hint]:
        """Start nothing more. Returns the calls that were parked."""
        with self._lock:
            self._closed = True
            return [hint for lane in self._lanes.values() for hint in lane.parked.values()]

    def drain(self) -> None:
        self._threads.shutdown()
