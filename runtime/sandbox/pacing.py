"""Keeping half of the machine free of long computations, for as long as quick runs keep coming.

A quick call wakes a dozen threads in turn, and stays quick only if each of them finds a core at once.
"""

import math
import os
from contextlib import suppress
from contextvars import ContextVar
from time import monotonic, thread_time

_LONG_SECONDS = 0.025
_QUIET_SECONDS = 1
_MOST_SLOWDOWN = 4
"""Of the time that a run took, more than this many times its CPU is taken to have been spent waiting."""
_CAN_PIN = hasattr(os, "sched_setaffinity")
_CORES = sorted(os.sched_getaffinity(0)) if _CAN_PIN else list(range(os.cpu_count() or 1))
_SHARED = _CORES[len(_CORES) // 2 :]
"""Every worker on the machine picks the same half."""

_last_quick = _busy_until = -math.inf

expects_long: ContextVar[bool] = ContextVar("expects_long", default=False)
"""Set by a caller who has seen the tool compute before. Other runs are found out as they go."""


class Pace:
    """Belongs to the thread that runs one instance."""

    def __init__(self) -> None:
        self._start = thread_time()
        self._free = self._paid = 0.0 if expects_long.get() else _LONG_SECONDS
        self._resumed = monotonic()
        self._cores = _CORES
        if not self._free:
            self._makes_room()

    def pause(self) -> float:
        """Asked at each tick: the seconds to wait now, so that no more long runs compute than `_SHARED` has cores."""
        global _busy_until
        cpu, now = thread_time() - self._start, monotonic()
        used, took, self._resumed = cpu - self._paid, now - self._resumed, now
        if used <= 0:
            return 0
        self._paid = cpu
        if not self._makes_room():
            return 0
        # By the clock, since other workers use those cores too. A thread that queues for one may be holding the GIL.
        _busy_until = self._resumed = max(_busy_until + min(took, _MOST_SLOWDOWN * used) / len(_SHARED), now)
        return _busy_until - now

    def end(self) -> None:
        global _last_quick
        if thread_time() - self._start < self._free:
            _last_quick = monotonic()
        self._use(_CORES)

    def _makes_room(self) -> bool:
        wanted = monotonic() < _last_quick + _QUIET_SECONDS
        self._use(_SHARED if wanted else _CORES)
        return wanted

    def _use(self, cores: list[int]) -> None:
        if _CAN_PIN and cores is not self._cores:
            with suppress(OSError):  # The container may have been given other cores since.
                os.sched_setaffinity(0, cores)
            self._cores = cores
