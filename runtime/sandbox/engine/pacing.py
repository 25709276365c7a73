"""Keeping half of the machine free of long computations, for as long as quick runs keep coming.

A quick call wakes a dozen threads in turn, and stays quick only if each of them finds a core at once.
"""

import math
import os
from contextlib import suppress
from time import monotonic, thread_time

_LONG_SECONDS = 0.025
_QUIET_SECONDS = 1
_CAN_PIN = hasattr(os, "sched_setaffinity")
_CORES = sorted(os.sched_getaffinity(0)) if _CAN_PIN else list(range(os.cpu_count() or 1))
_SHARED = _CORES[len(_CORES) // 2 :]
"""Every worker on the machine picks the same half."""

_last_quick = _busy_until = -math.inf


class Pace:
    """Belongs to the thread that runs one instance."""

    def __init__(self) -> None:
        self._start = thread_time()
        self._paid = _LONG_SECONDS
        self._cores = _CORES

    def pause(self) -> float:
        """Asked at each tick: the seconds to wait now, so that no more long runs compute than `_SHARED` has cores."""
        global _busy_until
        cpu, now = thread_time() - self._start, monotonic()
        if cpu <= self._paid:
            return 0
        cost, self._paid = (cpu - self._paid) / len(_SHARED), cpu
        if now > _last_quick + _QUIET_SECONDS:
            self._use(_CORES)
            return 0
        self._use(_SHARED)
        _busy_until = max(_busy_until + cost, now)
        return _busy_until - now

    def end(self) -> None:
        global _last_quick
        if thread_time() - self._start < _LONG_SECONDS:
            _last_quick = monotonic()
        self._use(_CORES)

    def _use(self, cores: list[int]) -> None:
        if _CAN_PIN and cores is not self._cores:
            with suppress(OSError):  # The container may have been given other cores since.
                os.sched_setaffinity(0, cores)
            self._cores = cores
