"""A guest's files and descriptors. They are Python objects, so quotas are exact and no path leads to the host."""

import errno
import itertools
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum

from runtime.sandbox.errors import Halt
from runtime.sandbox.types import DATA_FOLDER, PACKAGE_FOLDER, ErrorCode, Program

MOST_SCRATCH_FILES = 1000
MOST_DESCRIPTORS = 256
MOST_PATH_BYTES = 1024
_MOST_NAME_BYTES = 255
_MOST_LINK_HOPS = 16
_LONG_AGO = 946_684_800 * 10**9  # the year 2000: ZIP files can hold no date before 1980

_inodes = itertools.count(1)


class Type(IntEnum):
    """Numbered as in WASI."""

    STREAM = 0
    FOLDER = 3
    FILE = 4
    LINK = 7


def error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


class Node:
    type: Type
    data: bytes | bytearray = b""

    def __init__(self, *, writable: bool) -> None:
        self.writable = writable
        self.inode = next(_inodes)
        self.links = 0
        self.accessed = self.modified = time.time_ns() if writable else _LONG_AGO


class File(Node):
    type = Type.FILE

    def __init__(self, data: bytes | bytearray) -> None:
        super().__init__(writable=isinstance(data, bytearray))
        self.data = data


class Link(File):
    type = Type.LINK


class Stream(Node):
    type = Type.STREAM

    def __init__(self, data: bytes = b"", sink: Callable[[bytes], None] | None = None) -> None:
        super().__init__(writable=False)
        self.data = data
        self.sink = sink


class Folder(Node):
    type = Type.FOLDER

    def __init__(self, *, writable: bool, fill: Callable[["Folder"], None] | None = None) -> None:
        super().__init__(writable=writable)
        self._entries: dict[str, Node] = {}
        self._fill = fill

    @property
    def entries(self) -> dict[str, Node]:
        if fill := self._fill:
            self._fill = None
            fill(self)
        return self._entries


def read_only(files: Callable[[], Mapping[str, bytes]]) -> Folder:
    """A folder of `files`, by path. Only the parts that a guest looks into are ever built."""

    def fill(folder: Folder) -> None:
        nested: dict[str, dict[str, bytes]] = {}
        for path, data in files().items():
            name, slash, rest = path.partition("/")
            if slash:
                nested.setdefault(name, {})[rest] = data
            else:
                folder.entries[name] = File(bytes(data))
        folder.entries.update({name: read_only(inner.copy) for name, inner in nested.items()})

    return Folder(writable=False, fill=fill)


Trail = tuple[tuple[str, Folder], ...]
"""The named folders that lead to a place, starting with one that a path can't climb out of."""


@dataclass
class Place:
    trail: Trail
    name: str
    """In the trail's last folder. Empty for that folder itself."""
    node: Node | None
    must_be_folder: bool = False

    @property
    def folder(self) -> Folder:
        return self.trail[-1][1]

    @property
    def path(self) -> str:
        return "/" + "/".join(filter(None, [*(name for name, _ in self.trail), self.name]))

    def existing(self) -> Node:
        if self.node is None:
            raise error(errno.ENOENT)
        if self.must_be_folder and not isinstance(self.node, Folder):
            raise error(errno.ENOTDIR)
        return self.node

    def inside(self) -> Trail:
        if not isinstance(node := self.existing(), Folder):
            raise error(errno.ENOTDIR)
        return (*self.trail, (self.name, node)) if self.name else self.trail


@dataclass
class Descriptor:
    node: Node
    readable: bool = True
    writable: bool = False
    append: bool = False
    sync_flags: int = 0
    """Those of WASI, which are only remembered: every write here is complete when it returns."""
    position: int = 0
    trail: Trail = ()
    listing: Iterator[tuple[str, Node]] | None = None


class Filesystem:
    """Methods raise `OSError` for what a guest may handle, and `Halt` when it passes its quota."""

    def __init__(
        self,
        program: Program,
        stdin: bytes,
        stdout: Callable[[bytes], None],
        stderr: Callable[[bytes], None],
        quota: int,
    ) -> None:
        root, package, scratch = Folder(writable=False), read_only(lambda: program.files), Folder(writable=True)
        scratch.links = 1
        root.entries.update({PACKAGE_FOLDER[1:]: package, DATA_FOLDER[1:]: scratch, "tmp": scratch})
        self.root = root
        self.cwd: Trail = (("", root), (PACKAGE_FOLDER[1:], package))
        self.descriptors = {
            0: Descriptor(Stream(stdin)),
            1: Descriptor(Stream(sink=stdout), readable=False, writable=True),
            2: Descriptor(Stream(sink=stderr), readable=False, writable=True),
        }
        self._start = self.cwd
        self._used = False
        self._quota = quota
        self._bytes = 0
        self._files = 0

    @property
    def pristine(self) -> bool:
        """Has the guest done no more than read package files, and close them?"""
        return not self._used and len(self.descriptors) == 3 and self.cwd is self._start

    @staticmethod
    def encode(name: str) -> bytes:
        """Names are bytes to a guest. Those that are not UTF-8 come back as they were given."""
        return name.encode(errors="surrogateescape")

    def find(self, path: str, within: Trail | None = None, *, follow: bool = True) -> Place:
        """With `within`, the path must be relative and stay inside that folder."""
        if not path or "\0" in path:
            raise error(errno.EINVAL if path else errno.ENOENT)
        if len(path) > MOST_PATH_BYTES:
            raise error(errno.ENAMETOOLONG)
        trail, floor = list(within or self.cwd), len(within or ())
        pending, hops = _steps(path), 0
        while pending:
            name = pending.pop()
            if name == "/" or name == "..":
                if within and (name == "/" or len(trail) == floor):
                    raise error(errno.EPERM)
                del trail[1 if name == "/" else max(1, len(trail) - 1) :]
            elif name != ".":
                node = trail[-1][1].entries.get(name)
                if isinstance(node, Link) and (pending or follow):
                    if (hops := hops + 1) > _MOST_LINK_HOPS:
                        raise error(errno.ELOOP)
                    pending += _steps(node.data.decode(errors="surrogateescape"))
                elif not pending:
                    return Place(tuple(trail), name, node, path.endswith("/"))
                elif isinstance(node, Folder):
                    trail.append((name, node))
                else:
                    raise error(errno.ENOTDIR if node else errno.ENOENT)
        return Place(tuple(trail), "", trail[-1][1])

    def open(
        self,
        place: Place,
        *,
        read: bool = True,
        write: bool = False,
        create: bool = False,
        exclusive: bool = False,
        truncate: bool = False,
        append: bool = False,
    ) -> int:
        if create and exclusive and place.node:
            raise error(errno.EEXIST)
        if create and not place.node:
            self.add(place, File(bytearray()))
        node = place.existing()
        if isinstance(node, Link):
            raise error(errno.ELOOP)
        if (write or truncate) and not (isinstance(node, File) and node.writable):
            raise error(errno.EISDIR if isinstance(node, Folder) else errno.EROFS)
        if truncate:
            self.resize(node, 0)
        return self.hold(
            Descriptor(node, read, write, append, trail=place.inside() if isinstance(node, Folder) else ())
        )

    def hold(self, descriptor: Descriptor) -> int:
        for number in range(MOST_DESCRIPTORS):
            if number not in self.descriptors:
                self.descriptors[number] = descriptor
                return number
        raise error(errno.EMFILE)

    def descriptor(self, number: int) -> Descriptor:
        if number not in self.descriptors:
            raise error(errno.EBADF)
        self._used |= number < 3
        return self.descriptors[number]

    def close(self, number: int) -> None:
        node = self.descriptor(number).node
        del self.descriptors[number]
        self._collect(node)

    def read(self, number: int, size: int, offset: int | None = None) -> bytes | bytearray:
        descriptor = self.descriptor(number)
        if not descriptor.readable or isinstance(descriptor.node, Folder):
            raise error(errno.EISDIR if descriptor.readable else errno.EBADF)
        start = _position(descriptor, offset)
        data = descriptor.node.data[start : start + size]
        if offset is None:
            descriptor.position += len(data)
        return data

    def write(self, number: int, data: bytes, offset: int | None = None) -> int:
        descriptor = self.descriptor(number)
        node = descriptor.node
        if not descriptor.writable:
            raise error(errno.EBADF)
        start = len(node.data) if descriptor.append and offset is None else _position(descriptor, offset)
        if isinstance(node, Stream) and node.sink:
            node.sink(data)
        elif data and isinstance(node.data, bytearray):
            self.resize(node, max(len(node.data), start + len(data)))
            node.data[start : start + len(data)] = data
            if offset is None:
                descriptor.position = start + len(data)
        return len(data)

    def seek(self, number: int, offset: int, whence: int) -> int:
        descriptor = self.descriptor(number)
        if not isinstance(descriptor.node, File):
            raise error(errno.EBADF if isinstance(descriptor.node, Folder) else errno.ESPIPE)
        if (
            whence > 2
            or not 0 <= (position := offset + (0, descriptor.position, len(descriptor.node.data))[whence]) < 2**63
        ):
            raise error(errno.EINVAL)
        descriptor.position = position
        return position

    def truncate(self, number: int, size: int) -> None:
        if not (descriptor := self.descriptor(number)).writable:
            raise error(errno.EBADF if descriptor.trail else errno.EINVAL)
        self.resize(descriptor.node, size)

    def resize(self, node: Node, size: int) -> None:
        """A hole counts as if it were written."""
        if not isinstance(node.data, bytearray) or size < 0:
            raise error(errno.EISDIR if isinstance(node, Folder) else errno.EINVAL)
        self._charge(size - len(node.data), 0)
        node.data.extend(bytes(max(0, size - len(node.data))))
        del node.data[size:]
        node.modified = time.time_ns()

    def touch(self, node: Node, accessed: int | None, modified: int | None) -> None:
        if not node.writable:
            raise error(errno.EROFS)
        node.accessed = node.accessed if accessed is None else accessed
        node.modified = node.modified if modified is None else modified

    def add(self, place: Place, node: Node) -> None:
        """Gives a node, new or already named, a name at `place`."""
        if place.node:
            raise error(errno.EEXIST)
        if place.must_be_folder and not isinstance(node, Folder):
            raise error(errno.ENOENT)
        self._check_name(place)
        if not node.writable or (node.links and isinstance(node, Folder)):
            raise error(errno.EPERM if node.writable else errno.EXDEV)
        self._charge(0 if node.links else len(node.data), 1)
        node.links += 1
        place.node = place.folder.entries[place.name] = node

    def symlink(self, place: Place, target: bytes) -> None:
        if not 0 < len(target) <= MOST_PATH_BYTES:
            raise error(errno.ENAMETOOLONG if target else errno.ENOENT)
        self.add(place, Link(bytearray(target)))

    def remove(self, place: Place, *, folder: bool) -> None:
        node = place.existing()
        if isinstance(node, Folder) != folder:
            raise error(errno.ENOTDIR if folder else errno.EISDIR)
        self._check_name(place)
        if isinstance(node, Folder) and node.entries:
            raise error(errno.ENOTEMPTY)
        del place.folder.entries[place.name]
        node.links -= 1
        self._files -= 1
        self._collect(node)

    def rename(self, source: Place, target: Place) -> None:
        node = source.existing()
        self._check_name(source)
        self._check_name(target)
        if target.node is node:
            return
        if any(folder is node for _, folder in target.trail):
            raise error(errno.EINVAL)
        if target.must_be_folder and not isinstance(node, Folder):
            raise error(errno.ENOTDIR)
        if target.node:
            self.remove(target, folder=isinstance(node, Folder))
        target.folder.entries[target.name] = source.folder.entries.pop(source.name)

    def _check_name(self, place: Place) -> None:
        if not place.folder.writable:
            raise error(errno.EROFS)
        if not place.name or not place.folder.links:
            raise error(errno.ENOENT if place.name else errno.EINVAL)
        if len(place.name.encode(errors="replace")) > _MOST_NAME_BYTES:
            raise error(errno.ENAMETOOLONG)

    def _collect(self, node: Node) -> None:
        """A file's bytes count until it has no name and is no longer open."""
        if node.writable and not node.links and all(other.node is not node for other in self.descriptors.values()):
            self._bytes -= len(node.data)

    def _charge(self, size: int, files: int) -> None:
        if self._bytes + size > self._quota:
            raise Halt(ErrorCode.SCRATCH_EXCEEDED, f"The tool's scratch files passed {self._quota:,} bytes.")
        if self._files + files > MOST_SCRATCH_FILES:
            raise Halt(ErrorCode.SCRATCH_EXCEEDED, f"The tool made more than {MOST_SCRATCH_FILES:,} scratch files.")
        self._used = True
        self._bytes += size
        self._files += files


def _steps(path: str) -> list[str]:
    """A path's names, last first. "/" stands for the root."""
    return [*filter(None, reversed(path.split("/"))), *["/"] * path.startswith("/")]


def _position(descriptor: Descriptor, offset: int | None) -> int:
    if offset is None:
        return descriptor.position
    if offset < 0 or isinstance(descriptor.node, Stream):
        raise error(errno.EINVAL if offset < 0 else errno.ESPIPE)
    return offset
