"""Returning freed memory to the system. glibc otherwise keeps the most that each thread has ever held."""

import ctypes

from foundation.chores import repeat

_EVERY = 3


def keep_trimmed() -> None:
    libc = ctypes.CDLL(None)

    def trim_heap() -> None:
        libc.malloc_trim(0)

    if hasattr(libc, "malloc_trim"):
        repeat(trim_heap, _EVERY)
