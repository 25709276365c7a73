"""Guests' linear memory: mapped copy-on-write from a snapshot, and put back to it between runs."""

import ctypes
import mmap
import os
import re
import tempfile
import threading
import time
import weakref
from functools import cache

from runtime.sandbox.engine.config import GUARD, RESERVATION

_IDLE_MEMORIES = 24
_IDLE_SECONDS = 3
_MOST_KEPT_BYTES = 3 * 2**20
_PAGE = mmap.PAGESIZE
_BLOCK = 65536
_MAP_FIXED = 0x10
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE

# PyDLL keeps the GIL, which for short calls is cheaper than handing it over. Freeing many pages is not short.
_libc, _libc_for_long = ctypes.PyDLL(None, use_errno=True), ctypes.CDLL(None, use_errno=True)
for _mmap in (_libc.mmap, _libc_for_long.mmap):
    _mmap.restype = ctypes.c_ssize_t
    _mmap.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64]
_libc.pread.restype = ctypes.c_ssize_t
_libc.pread.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int64]
_libc.munmap.argtypes = [ctypes.c_size_t, ctypes.c_size_t]

# The top byte of a page's entry in /proc/self/pagemap has the bits: 0x80 present, 0x40 swapped, 0x20 the file's own.
# A page is as the snapshot left it only if it is absent, or present and still the file's.
_WRITTEN = bytes(not (flags & 0xC0 == 0 or flags & 0xE0 == 0xA0) for flags in range(256))
_RUNS = re.compile(b"\1+")


class OutOfBounds(ValueError):
    pass


def _map(address: int, size: int, protection: int, file: int = -1, offset: int = 0) -> int:
    flags = mmap.MAP_PRIVATE | (mmap.MAP_ANONYMOUS if file < 0 else 0) | (_MAP_FIXED if address else 0)
    library = _libc_for_long if address and size > _MOST_KEPT_BYTES else _libc
    mapped: int = library.mmap(address, size, protection, flags, file, offset)
    if mapped == -1:
        raise MemoryError(f"can't map a guest's memory: {os.strerror(ctypes.get_errno())}")
    return mapped


def _view(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * RESERVATION).from_address(address)).cast("B")[:size]


def _anonymous_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("snapshot")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class Image:
    """The content of a memory, frozen. It stores only the blocks in which it differs from `base`."""

    def __init__(self, content: bytes | memoryview, base: "Image | None" = None) -> None:
        self.size = len(content)
        self.stored_bytes = 0
        self._base = base
        self._file = _anonymous_file()
        weakref.finalize(self, os.close, self._file).atexit = False
        os.ftruncate(self._file, self.size)
        own, zeros = bytearray(), bytes(_BLOCK)
        for start in range(0, self.size, _BLOCK):
            block = bytes(content[start : start + _BLOCK])
            own.append(not base or block != base.content[start : start + _BLOCK].tobytes())
            if own[-1] and block != zeros:
                if os.pwrite(self._file, block, start) != len(block):
                    raise MemoryError("there is no room for a snapshot")
                self.stored_bytes += len(block)
        self._runs = [(run.start() * _BLOCK, min(run.end() * _BLOCK, self.size)) for run in _RUNS.finditer(own)]
        address = _map(0, self.size, 0)
        weakref.finalize(self, _libc.munmap, address, self.size).atexit = False
        self.map(address, mmap.PROT_READ)
        self.content: memoryview = _view(address, self.size)
        """Valid only while this image is."""

    def map(self, address: int, protection: int) -> None:
        if self._base:
            self._base.map(address, protection)
        for start, end in self._runs:
            _map(address + start, end - start, protection, self._file, start)


class Memory:
    """All access by the host goes through `view`, which ends where the guest's memory does."""

    def __init__(self) -> None:
        self._reserved = _map(0, GUARD + RESERVATION + GUARD, 0)
        self.address = self._reserved + GUARD
        self._whole = _view(self.address, RESERVATION)
        self.view = self._whole[:0]
        self.image: Image | None = None
        self.idle_since = 0.0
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
            image.map(self.address, _READ_WRITE)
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
        """A byte for each page. Shorter if the kernel didn't tell."""
        entries = ctypes.create_string_buffer(len(self.view) // _PAGE * 8)
        size = _libc.pread(pagemap, entries, len(entries), self.address // _PAGE * 8)
        return entries.raw[7 : max(0, size) : 8].translate(_WRITTEN)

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
    memory.idle_since = time.monotonic()
    with _idle_lock:
        _idle.append(memory)
        oldest = _idle.pop(0) if len(_idle) > _IDLE_MEMORIES else None
    if oldest:
        oldest.close()


def give_back() -> None:
    """Returns to the system the memories that a burst of runs has left behind."""
    cutoff = time.monotonic() - _IDLE_SECONDS
    with _idle_lock:
        unused = [memory for memory in _idle if memory.idle_since < cutoff]
        _idle[:] = [memory for memory in _idle if memory.idle_since >= cutoff]
    for memory in unused:
        memory.close()
