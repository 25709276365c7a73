"""Guests' linear memory: mapped copy-on-write from a snapshot, and put back to it between runs."""

import ctypes
import mmap
import os
import re
import tempfile
import threading
from functools import cache

RESERVATION = 2**32
GUARD = 2**25
"""Compiled code does no bounds checks. It relies on this much address space, and a guard after it, being unmapped."""

_IDLE_MEMORIES = 24
_MOST_KEPT_BYTES = 3 * 2**20
_PAGE = mmap.PAGESIZE
_MAP_FIXED = 0x10
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE

# PyDLL keeps the GIL, which for such short calls is cheaper than handing it over.
_libc = ctypes.PyDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64]
_libc.munmap.argtypes = [ctypes.c_size_t, ctypes.c_size_t]

# The top byte of a page's entry in /proc/self/pagemap has the bits: 0x80 present, 0x40 swapped, 0x20 the file's own.
# A page is as the snapshot left it only if it is absent, or present and still the file's.
_WRITTEN = bytes(not (flags & 0xC0 == 0 or flags & 0xE0 == 0xA0) for flags in range(256))
_RUNS = re.compile(b"\1+")


class OutOfBounds(ValueError):
    pass


class Image:
    """The content of a memory, frozen."""

    def __init__(self, content: bytes | memoryview) -> None:
        self.size = len(content)
        self.file = (
            open(os.memfd_create("snapshot"), "r+b", buffering=0)  # noqa: SIM115, PTH123
            if hasattr(os, "memfd_create")
            else tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        )
        self.file.truncate(self.size)
        zeros = bytes(65536)
        for start in range(0, self.size, len(zeros)):
            if (block := bytes(content[start : start + len(zeros)])) != zeros:
                os.pwrite(self.file.fileno(), block, start)
        self.content = memoryview(mmap.mmap(self.file.fileno(), self.size, prot=mmap.PROT_READ))

    def __del__(self) -> None:
        if file := getattr(self, "file", None):
            file.close()


def _map(address: int, size: int, protection: int, image: Image | None = None) -> int:
    flags = mmap.MAP_PRIVATE | (0 if image else mmap.MAP_ANONYMOUS) | (_MAP_FIXED if address else 0)
    mapped: int = _libc.mmap(address, size, protection, flags, image.file.fileno() if image else -1, 0)
    if mapped == -1:
        raise MemoryError(f"can't map a guest's memory: {os.strerror(ctypes.get_errno())}")
    return mapped


class Memory:
    """All access by the host goes through `view`, which ends where the guest's memory does."""

    def __init__(self) -> None:
        self._reserved = _map(0, GUARD + RESERVATION + GUARD, 0)
        self.address = self._reserved + GUARD
        self._whole = memoryview((ctypes.c_char * RESERVATION).from_address(self.address)).cast("B")
        self.view = self._whole[:0]
        self.image: Image | None = None
        self._written = b""
        self._runs: list[slice] = []

    def read(self, address: int, size: int) -> bytes:
        return self.span(address, size).tobytes()

    def write(self, address: int, data: bytes | bytearray) -> None:
        self.span(address, len(data))[:] = data

    def span(self, address: int, size: int) -> memoryview:
        if address + size > len(self.view):
            raise OutOfBounds("a pointer is outside the guest's memory")
        return self.view[address : address + size]

    def grow(self, size: int) -> None:
        if size > len(self.view):
            _map(self.address + len(self.view), size - len(self.view), _READ_WRITE)
            self.view = self._whole[:size]

    def load(self, image: Image | None) -> None:
        self._shrink(0)
        self.image = image
        if image:
            _map(self.address, image.size, _READ_WRITE, image)
            self.view = self._whole[: image.size]

    def reset(self) -> None:
        """Undoes all that a guest did. Copying back the pages that it wrote spares the next guest their page faults."""
        image = self.image
        if image is None or (pagemap := _pagemap()) is None:
            return self.load(None)
        self._shrink(image.size)
        written = self.written_pages(pagemap)
        if len(written) * _PAGE != image.size or written.count(1) * _PAGE > _MOST_KEPT_BYTES:
            return self.load(image)
        if written != self._written:
            self._written = written
            self._runs = [slice(run.start() * _PAGE, run.end() * _PAGE) for run in _RUNS.finditer(written)]
        view, content = self.view, image.content
        for run in self._runs:
            view[run] = content[run]
        return None

    def written_pages(self, pagemap: int) -> bytes:
        entries = os.pread(pagemap, len(self.view) // _PAGE * 8, self.address // _PAGE * 8)
        return entries[7::8].translate(_WRITTEN)

    def close(self) -> None:
        self.view = self._whole = self._whole[:0]
        _libc.munmap(self._reserved, GUARD + RESERVATION + GUARD)

    def _shrink(self, size: int) -> None:
        if size < len(self.view):
            _map(self.address + size, len(self.view) - size, 0)
            self.view = self._whole[:size]


@cache
def _pagemap() -> int | None:
    """The kernel's list of our pages, if it has one that truly tells which were written."""
    probe = Memory()
    try:
        pagemap = os.open("/proc/self/pagemap", os.O_RDONLY)
        probe.load(Image(b"\1" * 2 * _PAGE))
        probe.view[_PAGE] = probe.view[0]
        return pagemap if probe.written_pages(pagemap) == b"\0\1" else None
    except OSError:
        return None
    finally:
        probe.close()


os.register_at_fork(after_in_child=_pagemap.cache_clear)

_idle: list[Memory] = []
_idle_lock = threading.Lock()


def acquire(image: Image | None) -> Memory:
    """A memory that holds exactly `image`, or an empty one."""
    with _idle_lock:
        for index in range(len(_idle) - 1, -1, -1):
            if _idle[index].image is image:
                return _idle.pop(index)
    memory = Memory()
    memory.load(image)
    return memory


def release(memory: Memory) -> None:
    memory.reset()
    with _idle_lock:
        _idle.append(memory)
        oldest = _idle.pop(0) if len(_idle) > _IDLE_MEMORIES else None
    if oldest:
        oldest.close()
