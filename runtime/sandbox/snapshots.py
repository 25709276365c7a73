"""Keeps what was prepared for recently run programs, within a bound on memory."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from runtime.sandbox.engine.instance import Instance
from runtime.sandbox.engine.memory import Image
from runtime.sandbox.meter import Meter
from runtime.sandbox.types import Program

T = TypeVar("T")

MOST_BYTES = 128 * 2**20
MOST_SNAPSHOT_BYTES = 64 * 2**20
_LEAST_WEIGHT = 2**18
_COSTLY_SECONDS = 0.005


@dataclass
class Prepared(Generic[T]):
    key: tuple[str, ...]
    state: T
    """Whatever the runtime derives from the program's files."""
    weight: int
    image: Image | None = None
    stage: int = 0
    """How far the guest in `image` has got, in its runtime's terms."""
    runs: int = 0

    def snapshot(self) -> tuple[Image | None, int]:
        with _lock:
            self.runs += 1
            return self.image, self.stage

    def deserves_snapshot(self, cpu_seconds: float) -> bool:
        """A program that is cheap to start gets one only when it is run again, so that rare ones don't evict others."""
        return self.runs > 2 or cpu_seconds > _COSTLY_SECONDS

    def capture(self, instance: Instance, base: Image, stage: int) -> None:
        """The guest must have seen nothing of any call: no input, secret, clock or random number."""
        if stage > self.stage and len(instance.memory.view) <= MOST_SNAPSHOT_BYTES:
            image = Image(instance.memory.view, base)
            with _lock:
                if stage > self.stage:
                    self.image, self.stage = image, stage
                    _recent[self.key] = self


def _size(prepared: Prepared[Any]) -> int:
    return min(MOST_BYTES, prepared.weight + (prepared.image.stored_bytes if prepared.image else 0))


_recent: LRUCache[tuple[str, ...], Prepared[Any]] = LRUCache(MOST_BYTES, getsizeof=_size)
_lock = threading.Lock()


def prepared(program: Program, derive: Callable[[Program], T], meter: Meter) -> Prepared[T]:
    key = (program.kind, program.digest, program.entry)
    with _lock:
        found = _recent.get(key)
    if found is None:
        with meter.uncharged():
            found = Prepared(key, derive(program), _LEAST_WEIGHT + 2 * sum(map(len, program.files.values())))
        with _lock:
            found = _recent.setdefault(key, found)
    return found
