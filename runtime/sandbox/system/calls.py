"""What the two system interfaces, WASI and libc, have in common."""

import errno
import os
import time
from collections.abc import Callable
from functools import wraps
from typing import Any

from runtime.sandbox.engine.instance import imported
from runtime.sandbox.engine.memory import Memory, OutOfBounds
from runtime.sandbox.meter import Meter
from runtime.sandbox.system.filesystem import Filesystem, error

REALTIME, MONOTONIC, PROCESS_TIME = 0, 1, 2
MOST_AT_ONCE = 16 * 2**20
"""Bytes that one system call moves. A guest's library repeats a short read or write."""

_MOST_VECTORS = 1024
_WASI_NUMBERS = {
    errno.EACCES: 2,
    errno.EBADF: 8,
    errno.EEXIST: 20,
    errno.EFAULT: 21,
    errno.EINVAL: 28,
    errno.EISDIR: 31,
    errno.ELOOP: 32,
    errno.EMFILE: 33,
    errno.ENAMETOOLONG: 37,
    errno.ENOENT: 44,
    errno.ENOTDIR: 54,
    errno.ENOTEMPTY: 55,
    errno.ENOTSOCK: 57,
    errno.ENOTSUP: 58,
    errno.EPERM: 63,
    errno.ERANGE: 68,
    errno.EROFS: 69,
    errno.ESPIPE: 70,
    errno.EXDEV: 75,
}


def system_call(signature: str) -> Callable[[Callable[..., int | None]], Callable[..., int]]:
    """Offers a method to guests. Returning None is returning 0, and an `OSError` goes through `System.failed`."""

    def decorate(method: Callable[..., int | None]) -> Callable[..., int]:
        @wraps(method)
        def call(system: "System", *arguments: Any) -> int:
            try:
                return method(system, *arguments) or 0
            except OSError as failure:
                return system.failed(_WASI_NUMBERS[failure.errno or errno.EINVAL])
            except OutOfBounds:
                return system.failed(_WASI_NUMBERS[errno.EFAULT])

        return imported(signature)(call)

    return decorate


class System:
    def __init__(self, memory: Memory, meter: Meter, files: Filesystem) -> None:
        self._memory = memory
        self._meter = meter
        self._files = files
        self.pristine = True
        """The guest has seen no clock and no random bytes."""

    def failed(self, number: int) -> int:
        raise NotImplementedError

    def _now(self, clock: int) -> int:
        """In nanoseconds. The monotonic clock starts with the call, and the other two count its CPU time."""
        self.pristine = False
        if clock > 3:
            raise error(errno.EINVAL)
        if clock == REALTIME:
            return time.time_ns()
        return int((self._meter.wall() if clock == MONOTONIC else self._meter.cpu()) * 1e9)

    def _random(self, address: int, size: int) -> None:
        self.pristine = False
        target = self._memory.span(address, size)
        for start in range(0, size, 2**20):
            target[start : start + 2**20] = os.urandom(min(2**20, size - start))
            self._meter.check()

    def _vectors(self, address: int, count: int) -> list[memoryview]:
        numbers, spans, room = self._memory.span(address, 8 * min(count, _MOST_VECTORS)).cast("I"), [], MOST_AT_ONCE
        for start, size in zip(numbers[::2], numbers[1::2], strict=True):
            spans.append(self._memory.span(start, size)[:room])
            room -= len(spans[-1])
        return spans

    def _read_vectors(self, number: int, address: int, count: int, offset: int | None = None) -> int:
        spans = self._vectors(address, count)
        data, done = self._files.read(number, sum(map(len, spans)), offset), 0
        for span in spans:
            piece = data[done : done + len(span)]
            span[: len(piece)] = piece
            done += len(piece)
        return done

    def _write_vectors(self, number: int, address: int, count: int, offset: int | None = None) -> int:
        return self._files.write(number, b"".join(self._vectors(address, count)), offset)
