"""WASI preview 1, served by the host on the run's in-memory filesystem."""

import errno
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from runtime.sandbox.engine.instance import imported
from runtime.sandbox.engine.memory import Memory
from runtime.sandbox.errors import Exit
from runtime.sandbox.meter import Meter
from runtime.sandbox.system.calls import REALTIME, System, system_call
from runtime.sandbox.system.filesystem import MOST_PATH_BYTES, Descriptor, Filesystem, Folder, Link, Node, Place, error

NAMESPACE = "wasi_snapshot_preview1"

_ALL_RIGHTS = 2**30 - 1
_READ, _SEEK, _TELL, _WRITE, _ALLOCATE, _SET_SIZE, _POLL = (1 << bit for bit in (1, 2, 5, 6, 8, 22, 27))
_FOLDER_RIGHTS = _ALL_RIGHTS & ~(_READ | _SEEK | _TELL | _WRITE | _ALLOCATE | _SET_SIZE | _POLL)
_CREATE, _DIRECTORY, _EXCLUSIVE, _TRUNCATE = 1, 2, 4, 8
_MOST_SUBSCRIPTIONS = 1024
_SUBSCRIPTION = struct.Struct("<QB7xI4xQQH6x")
_EVENT = struct.Struct("<QHB5xQH6x")


@dataclass
class _Preopen(Descriptor):
    name: bytes = b""


class Wasi(System):
    def __init__(
        self,
        memory: Memory,
        meter: Meter,
        files: Filesystem,
        argv: Sequence[str],
        environment: dict[str, str],
        preopens: dict[str, str],
    ) -> None:
        """`preopens` gives each folder's name to the guest, and its path in `files`."""
        super().__init__(memory, meter, files)
        self._argv = [text.encode(errors="replace") + b"\0" for text in argv]
        self._environment = [f"{name}={value}\0".encode(errors="replace") for name, value in environment.items()]
        for name, path in preopens.items():
            trail = files.find(path).inside()
            files.hold(_Preopen(trail[-1][1], trail=trail, name=name.encode()))

    def failed(self, number: int) -> int:
        return number

    def _put(self, address: int, layout: str, *values: int) -> None:
        self._memory.write(address, struct.pack("<" + layout, *values))

    def _strings(self, strings: list[bytes], pointers: int, address: int) -> None:
        for index, string in enumerate(strings):
            self._memory.write(address, string)
            self._put(pointers + 4 * index, "I", address)
            address += len(string)

    def _sizes(self, strings: list[bytes], count: int, size: int) -> None:
        self._put(count, "I", len(strings))
        self._put(size, "I", sum(map(len, strings)))

    def _text(self, address: int, size: int) -> bytes:
        return self._memory.read(address, min(size, MOST_PATH_BYTES + 1))

    def _find(self, folder: int, address: int, size: int, flags: int = 0) -> Place:
        if not (trail := self._files.descriptor(folder).trail):
            raise error(errno.ENOTDIR)
        path = self._text(address, size).decode(errors="surrogateescape")
        return self._files.find(path, trail, follow=bool(flags & 1))

    def _stat(self, node: Node, address: int) -> None:
        times = node.accessed, node.modified, node.modified
        self._put(address, "QQB7xQQQQQ", 1, node.inode, node.type, node.links or 1, len(node.data), *times)

    def _touch(self, node: Node, accessed: int, modified: int, flags: int) -> None:
        times = []
        for given, choice in ((accessed, flags & 3), (modified, flags >> 2 & 3)):
            if choice == 3:
                raise error(errno.EINVAL)
            times.append((None, given % 2**64, self._now(REALTIME))[choice])
        self._files.touch(node, *times)

    def _preopen(self, number: int) -> bytes:
        if not isinstance(descriptor := self._files.descriptor(number), _Preopen):
            raise error(errno.EBADF)
        return descriptor.name

    @system_call("ii>i")
    def args_get(self, pointers: int, address: int) -> None:
        self._strings(self._argv, pointers, address)

    @system_call("ii>i")
    def args_sizes_get(self, count: int, size: int) -> None:
        self._sizes(self._argv, count, size)

    @system_call("ii>i")
    def environ_get(self, pointers: int, address: int) -> None:
        self._strings(self._environment, pointers, address)

    @system_call("ii>i")
    def environ_sizes_get(self, count: int, size: int) -> None:
        self._sizes(self._environment, count, size)

    @system_call("ii>i")
    def clock_res_get(self, clock: int, address: int) -> None:
        self._now(clock)
        self._put(address, "Q", 1000)

    @system_call("iIi>i")
    def clock_time_get(self, clock: int, _precision: int, address: int) -> None:
        self._put(address, "Q", self._now(clock))

    @system_call("ii>i")
    def random_get(self, address: int, size: int) -> None:
        self._random(address, size)

    @imported("i>")
    def proc_exit(self, status: int) -> None:
        raise Exit(status)

    @system_call("i>i")
    def proc_raise(self, _signal: int) -> None:
        raise error(errno.ENOTSUP)

    @system_call(">i")
    def sched_yield(self) -> None:
        pass

    @system_call("iiii>i")
    def poll_oneoff(self, subscriptions: int, events: int, count: int, count_address: int) -> None:
        """Files are always ready. Otherwise this sleeps on the meter, since epochs can't end a sleep."""
        if not 0 < count <= _MOST_SUBSCRIPTIONS:
            raise error(errno.EINVAL)
        waits = []
        for user, kind, subject, timeout, _, flags in _SUBSCRIPTION.iter_unpack(
            self._memory.read(subscriptions, 48 * count)
        ):
            if kind:
                descriptor = self._files.descriptor(subject)
                waits.append(
                    (0, _EVENT.pack(user, 0, kind, max(1, len(descriptor.node.data) - descriptor.position), 0))
                )
            else:
                waits.append(
                    (max(0, timeout - (self._now(subject) if flags & 1 else 0)), _EVENT.pack(user, 0, 0, 0, 0))
                )
        soonest = min(wait for wait, _ in waits)
        self._meter.sleep(soonest / 1e9)
        ready = [event for wait, event in waits if wait == soonest]
        self._memory.write(events, b"".join(ready))
        self._put(count_address, "I", len(ready))

    @system_call("iiii>i")
    def fd_read(self, number: int, vectors: int, count: int, done: int) -> None:
        self._put(done, "I", self._read_vectors(number, vectors, count))

    @system_call("iiiIi>i")
    def fd_pread(self, number: int, vectors: int, count: int, offset: int, done: int) -> None:
        self._put(done, "I", self._read_vectors(number, vectors, count, offset))

    @system_call("iiii>i")
    def fd_write(self, number: int, vectors: int, count: int, done: int) -> None:
        self._put(done, "I", self._write_vectors(number, vectors, count))

    @system_call("iiiIi>i")
    def fd_pwrite(self, number: int, vectors: int, count: int, offset: int, done: int) -> None:
        self._put(done, "I", self._write_vectors(number, vectors, count, offset))

    @system_call("iIii>i")
    def fd_seek(self, number: int, offset: int, whence: int, address: int) -> None:
        self._put(address, "Q", self._files.seek(number, offset, whence))

    @system_call("ii>i")
    def fd_tell(self, number: int, address: int) -> None:
        self._put(address, "Q", self._files.seek(number, 0, 1))

    @system_call("i>i")
    def fd_close(self, number: int) -> None:
        self._files.close(number)

    @system_call("ii>i")
    def fd_renumber(self, number: int, target: int) -> None:
        self._files.descriptor(number)
        if target != number:
            self._files.close(target)
            self._files.descriptors[target] = self._files.descriptors.pop(number)

    @system_call("i>i")
    def fd_sync(self, number: int) -> None:
        self._files.descriptor(number)

    fd_datasync = fd_sync

    @system_call("iIIi>i")
    def fd_advise(self, number: int, _offset: int, _size: int, _advice: int) -> None:
        self._files.seek(number, 0, 1)

    @system_call("iII>i")
    def fd_allocate(self, number: int, offset: int, size: int) -> None:
        self._files.truncate(number, max(offset % 2**64 + size % 2**64, len(self._files.descriptor(number).node.data)))

    @system_call("ii>i")
    def fd_fdstat_get(self, number: int, address: int) -> None:
        descriptor = self._files.descriptor(number)
        rights = _ALL_RIGHTS & ~(_READ * (not descriptor.readable) | _WRITE * (not descriptor.writable))
        if descriptor.trail:
            rights = _FOLDER_RIGHTS
        self._put(
            address, "BxH4xQQ", descriptor.node.type, descriptor.append | descriptor.sync_flags, rights, _ALL_RIGHTS
        )

    @system_call("ii>i")
    def fd_fdstat_set_flags(self, number: int, flags: int) -> None:
        descriptor = self._files.descriptor(number)
        descriptor.append, descriptor.sync_flags = bool(flags & 1), flags & 0b11110

    @system_call("iII>i")
    def fd_fdstat_set_rights(self, number: int, _base: int, _inheriting: int) -> None:
        self._files.descriptor(number)
        raise error(errno.ENOTSUP)

    @system_call("ii>i")
    def fd_filestat_get(self, number: int, address: int) -> None:
        self._stat(self._files.descriptor(number).node, address)

    @system_call("iI>i")
    def fd_filestat_set_size(self, number: int, size: int) -> None:
        self._files.truncate(number, size)

    @system_call("iIIi>i")
    def fd_filestat_set_times(self, number: int, accessed: int, modified: int, flags: int) -> None:
        self._touch(self._files.descriptor(number).node, accessed, modified, flags)

    @system_call("ii>i")
    def fd_prestat_get(self, number: int, address: int) -> None:
        self._put(address, "II", 0, len(self._preopen(number)))

    @system_call("iii>i")
    def fd_prestat_dir_name(self, number: int, address: int, size: int) -> None:
        if len(name := self._preopen(number)) > size:
            raise error(errno.ENAMETOOLONG)
        self._memory.write(address, name)

    @system_call("iiiIi>i")
    def fd_readdir(self, number: int, address: int, size: int, cookie: int, done: int) -> None:
        if not (trail := self._files.descriptor(number).trail):
            raise error(errno.ENOTDIR)
        entries = [(".", trail[-1][1]), ("..", trail[-2:][0][1]), *trail[-1][1].entries.items()]
        listing = bytearray()
        for index in range(cookie % 2**64, len(entries)):
            if len(listing) >= size:
                break
            name, node = self._files.encode(entries[index][0]), entries[index][1]
            listing += struct.pack("<QQIB3x", index + 1, node.inode, len(name), node.type) + name
        self._memory.write(address, listing[:size])
        self._put(done, "I", min(size, len(listing)))

    @system_call("iiiiiIIii>i")
    def path_open(
        self, folder: int, lookup: int, path: int, size: int, how: int, rights: int, _: int, flags: int, address: int
    ) -> None:
        place = self._find(folder, path, size, lookup)
        place.must_be_folder |= bool(how & _DIRECTORY)
        number = self._files.open(
            place,
            read=bool(rights & _READ),
            write=bool(rights & _WRITE),
            create=bool(how & _CREATE),
            exclusive=bool(how & _EXCLUSIVE),
            truncate=bool(how & _TRUNCATE),
        )
        self.fd_fdstat_set_flags(number, flags)
        self._put(address, "I", number)

    @system_call("iii>i")
    def path_create_directory(self, folder: int, path: int, size: int) -> None:
        self._files.add(self._find(folder, path, size), Folder(writable=True))

    @system_call("iii>i")
    def path_remove_directory(self, folder: int, path: int, size: int) -> None:
        self._files.remove(self._find(folder, path, size), folder=True)

    @system_call("iii>i")
    def path_unlink_file(self, folder: int, path: int, size: int) -> None:
        self._files.remove(self._find(folder, path, size), folder=False)

    @system_call("iiiii>i")
    def path_filestat_get(self, folder: int, lookup: int, path: int, size: int, address: int) -> None:
        self._stat(self._find(folder, path, size, lookup).existing(), address)

    @system_call("iiiiIIi>i")
    def path_filestat_set_times(
        self, folder: int, lookup: int, path: int, size: int, accessed: int, modified: int, flags: int
    ) -> None:
        self._touch(self._find(folder, path, size, lookup).existing(), accessed, modified, flags)

    @system_call("iiiiiii>i")
    def path_link(self, folder: int, lookup: int, path: int, size: int, *target: int) -> None:
        if lookup & 1:
            raise error(errno.EINVAL)
        self._files.add(self._find(*target), self._find(folder, path, size).existing())

    @system_call("iiiiii>i")
    def path_rename(self, folder: int, path: int, size: int, *target: int) -> None:
        self._files.rename(self._find(folder, path, size), self._find(*target))

    @system_call("iiiii>i")
    def path_symlink(self, target: int, target_size: int, folder: int, path: int, size: int) -> None:
        if (text := self._text(target, target_size)).startswith(b"/"):
            raise error(errno.EPERM)
        self._files.symlink(self._find(folder, path, size), text)

    @system_call("iiiiii>i")
    def path_readlink(self, folder: int, path: int, size: int, address: int, room: int, done: int) -> None:
        if not isinstance(node := self._find(folder, path, size).existing(), Link):
            raise error(errno.EINVAL)
        self._memory.write(address, node.data[:room])
        self._put(done, "I", len(node.data[:room]))

    def _not_a_socket(self, number: int, *_: int) -> None:
        self._files.descriptor(number)
        raise error(errno.ENOTSOCK)

    sock_accept = system_call("iii>i")(_not_a_socket)
    sock_recv = system_call("iiiiii>i")(_not_a_socket)
    sock_send = system_call("iiiii>i")(_not_a_socket)
    sock_shutdown = system_call("ii>i")(_not_a_socket)
