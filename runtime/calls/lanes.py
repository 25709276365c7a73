"""Sharing a worker fairly. Each workspace has lanes of its own, so its flood of calls waits only for itself.

A call that finds its lane full stays `queued` in the database, and this worker remembers it. If the worker goes, the
sweeper offers the call to another.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import IntEnum

from cachetools import LRUCache

from runtime.calls.dispatch import Hint
from runtime.sandbox import pacing
from runtime.sandbox.types import Usage

THREADS = 384
_HEAVY_SECONDS = 0.005
_IDLE_AFTER = 0.5

logger = logging.getLogger(__name__)


class Width(IntEnum):
    """How many calls of one workspace a worker runs at once, by what it has seen of their tools."""

    COMPUTING = 1
    UNKNOWN = 8
    WAITING = 96


@dataclass(eq=False)
class _Run:
    hint: Hint
    width: Width
    waited: bool = False


class _Probe:
    """Watches the thread that makes it."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._seen_at, self._seen_cpu = time.monotonic(), time.thread_time()

    def finds_it_idle(self) -> bool:
        """Whether the thread has hardly computed since the last look, if that is long enough ago to tell."""
        if (now := time.monotonic()) - self._seen_at < _IDLE_AFTER:
            return False
        before, self._seen_at = self._seen_cpu, now
        self._seen_cpu = time.clock_gettime(time.pthread_getcpuclockid(self._thread))
        return self._seen_cpu - before < _HEAVY_SECONDS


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
        self._probes: dict[_Run, _Probe] = {}
        """Of the runs in narrow lanes."""
        self._closed = False

    def offer(self, hints: Iterable[Hint]) -> None:
        """Start the calls that have room. One of them runs on this thread."""
        with self._lock:
            starting = self._place(hints)
        self._start(starting[1:])
        if starting:
            self._serve(starting[0])

    def _place(self, hints: Iterable[Hint]) -> list[_Run]:
        starting = []
        for hint in hints if not self._closed else ():
            width = self._widths.get(hint.tool, Width.UNKNOWN)
            lane = self._lanes[hint.workspace, width]
            if lane.running < width:
                lane.running += 1
                starting.append(_Run(hint, width))
            else:
                lane.parked[hint.call] = hint
        return starting

    def _start(self, runs: list[_Run]) -> None:
        for run in runs:
            self._threads.submit(self._serve, run)

    def _serve(self, run: _Run) -> None:
        usage, hint = None, run.hint
        if run.width != Width.WAITING:
            with self._lock:
                self._probes[run] = _Probe()
        pacing.expects_long.set(run.width == Width.COMPUTING)
        try:
            usage = self._execute(hint.call)
        except Exception:
            logger.exception("Call %s was left to the sweeper", hint.call)
        with self._lock:
            self._probes.pop(run, None)
            if usage:
                computes = usage.cpu_us > _HEAVY_SECONDS * 1e6 and not (usage.network_bytes or run.waited)
                self._widths[hint.tool] = Width.COMPUTING if computes else Width.WAITING
            self._leave(hint.workspace, run.width)

    def _leave(self, workspace: str, width: Width) -> None:
        lane = self._lanes[workspace, width]
        lane.running -= 1
        while lane.parked and lane.running < width and not self._closed:
            self._start(self._place([lane.parked.pop(next(iter(lane.parked)))]))
        if not lane.running and not lane.parked:
            del self._lanes[workspace, width]

    def reconsider(self) -> None:
        """A run that turns out to be waiting moves to the wide lane, and takes its tool's parked calls along."""
        with self._lock:
            for run in [run for run, probe in self._probes.items() if probe.finds_it_idle()]:
                del self._probes[run]
                workspace, narrow = run.hint.workspace, run.width
                run.waited, run.width = True, Width.WAITING
                self._widths[run.hint.tool] = Width.WAITING
                self._lanes[workspace, Width.WAITING].running += 1
                self._leave(workspace, narrow)

    def close(self) -> list[Hint]:
        """Start nothing more. Returns the calls that were parked."""
        with self._lock:
            self._closed = True
            return [hint for lane in self._lanes.values() for hint in lane.parked.values()]

    def drain(self) -> None:
        self._threads.shutdown()
