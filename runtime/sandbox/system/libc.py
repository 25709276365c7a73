"""The system calls of wasi-libc, served by the host for CPython. Constants and layouts are that library's."""

import errno
import struct

from runtime.sandbox.engine.instance import imported
from runtime.sandbox.engine.memory import Memory
from runtime.sandbox.errors import Exit
from runtime.sandbox.relay import Relay
from runtime.sandbox.system.calls import MOST_AT_ONCE, PROCESS_TIME, REALTIME, System, system_call
from runtime.sandbox.system.filesystem import MOST_PATH_BYTES, Filesystem, Folder, Link, Node, Place, Type, error

RELAY = 1000
"""Writing a request to this descriptor gives the size of the reply, which can then be read from it."""

_APPEND, _CREATE, _DIRECTORY, _EXCLUSIVE, _TRUNCATE = 1, 1 << 12, 2 << 12, 4 << 12, 8 << 12
_NO_FOLLOW, _READ, _WRITE = 0x01000000, 0x04000000, 0x10000000
_CWD = 2**32 - 2
_AT_NO_FOLLOW, _AT_REMOVE_FOLDER = 1, 4
_MODES = {Type.STREAM: 0o020666, Type.FOLDER: 0o040555, Type.FILE: 0o100444, Type.LINK: 0o120777}
_STAT = struct.Struct("<QQQI20xqi4xq" + "qi4x" * 3)
_TIME = struct.Struct("<qi")
_SIZE = struct.Struct("<I")
_SECOND = 10**9


class Libc(System):
    def __init__(self, memory: Memory, files: Filesystem, relay: Relay, errno_address: int) -> None:
        super().__init__(memory, relay.session.meter, files)
        self._relay = relay
        self._errno_address = errno_address
        self._reply = b""

    def failed(self, number: int) -> int:
        self._memory.write(self._errno_address, _SIZE.pack(number))
        return -1

    def _string(self, address: int) -> bytes:
        return self._memory.view[address : address + MOST_PATH_BYTES + 1].tobytes().partition(b"\0")[0]

    def _find(self, folder: int, address: int, *, follow: bool = True) -> Place:
        path = self._string(address).decode(errors="surrogateescape")
        if folder != _CWD and not path.startswith("/"):
            if not (trail := self._files.descriptor(folder).trail):
                raise error(errno.ENOTDIR)
            path = f"{Place(trail, '', None).path}/{path}"
        return self._files.find(path, follow=follow)

    def _stat(self, node: Node, address: int) -> None:
        mode, size = _MODES[node.type] | 0o200 * node.writable, len(node.data)
        times = [*divmod(node.accessed, _SECOND), *divmod(node.modified, _SECOND) * 2]
        self._memory.write(address, _STAT.pack(1, node.inode, node.links or 1, mode, size, 8192, size // 512, *times))

    def _time(self, address: int) -> int:
        seconds, nanoseconds = _TIME.unpack(self._memory.span(address, _TIME.size))
        return int(seconds * _SECOND + nanoseconds)

    def _clock(self, address: int) -> int:
        return int.from_bytes(self._memory.span(address, 4), "little")

    def _touch(self, node: Node, address: int) -> None:
        times = [max(0, self._time(at)) if address else self._now(REALTIME) for at in (address, address + 16)]
        self._files.touch(node, *(time % 2**63 for time in times))

    @system_call("iii>i")
    def read(self, number: int, address: int, size: int) -> int:
        data = self._reply[:size] if number == RELAY else self._files.read(number, min(size, MOST_AT_ONCE))
        self._memory.write(address, data)
        return len(data)

    @system_call("iii>i")
    def write(self, number: int, address: int, size: int) -> int:
        if number != RELAY:
            return self._files.write(number, self._memory.read(address, min(size, MOST_AT_ONCE)))
        message = self._memory.span(address, size)
        split = 4 + int.from_bytes(message[:4], "little")
        head, body = self._relay.serve(message[4:split], message[split:])
        self._reply = _SIZE.pack(len(head)) + head + body
        return len(self._reply)

    @system_call("iiiI>i")
    def pread(self, number: int, address: int, size: int, offset: int) -> int:
        self._memory.write(address, data := self._files.read(number, min(size, MOST_AT_ONCE), offset))
        return len(data)

    @system_call("iiiI>i")
    def pwrite(self, number: int, address: int, size: int, offset: int) -> int:
        return self._files.write(number, self._memory.read(address, min(size, MOST_AT_ONCE)), offset)

    @system_call("iii>i")
    def readv(self, number: int, address: int, count: int) -> int:
        return self._read_vectors(number, address, count)

    @system_call("iii>i")
    def writev(self, number: int, address: int, count: int) -> int:
        return self._write_vectors(number, address, count)

    @system_call("iIi>I")
    def lseek(self, number: int, offset: int, whence: int) -> int:
        return self._files.seek(number, offset, whence)

    @system_call("i>I")
    def tell(self, number: int) -> int:
        return self._files.seek(number, 0, 1)

    @system_call("iiii>i")
    def openat(self, folder: int, path: int, flags: int, _mode: int) -> int:
        place = self._find(folder, path, follow=not flags & _NO_FOLLOW)
        place.must_be_folder |= bool(flags & _DIRECTORY)
        return self._files.open(
            place,
            read=bool(flags & _READ),
            write=bool(flags & _WRITE),
            create=bool(flags & _CREATE),
            exclusive=bool(flags & _EXCLUSIVE),
            truncate=bool(flags & _TRUNCATE),
            append=bool(flags & _APPEND),
        )

    @system_call("iii>i")
    def open(self, path: int, flags: int, mode: int) -> int:
        return self.openat(_CWD, path, flags, mode)

    @system_call("ii>i")
    def open_existing(self, path: int, flags: int) -> int:
        return self.openat(_CWD, path, flags, 0)

    @system_call("i>i")
    def close(self, number: int) -> None:
        self._files.close(number)

    @system_call("iii>i")
    def fcntl(self, number: int, _command: int, _arguments: int) -> None:
        self._files.descriptor(number)

    @system_call("iii>i")
    def ioctl(self, _number: int, _request: int, _arguments: int) -> None:
        raise error(errno.ENOTSUP)

    @system_call("ii>i")
    def fstat(self, number: int, address: int) -> None:
        self._stat(self._files.descriptor(number).node, address)

    @system_call("iiii>i")
    def fstatat(self, folder: int, path: int, address: int, flags: int) -> None:
        self._stat(self._find(folder, path, follow=not flags & _AT_NO_FOLLOW).existing(), address)

    @system_call("ii>i")
    def stat(self, path: int, address: int) -> int:
        return self.fstatat(_CWD, path, address, 0)

    @system_call("ii>i")
    def lstat(self, path: int, address: int) -> int:
        return self.fstatat(_CWD, path, address, _AT_NO_FOLLOW)

    @system_call("iiii>i")
    def faccessat(self, folder: int, path: int, mode: int, _flags: int) -> None:
        if not self._find(folder, path).existing().writable and mode & 2:
            raise error(errno.EROFS)

    @system_call("ii>i")
    def access(self, path: int, mode: int) -> int:
        return self.faccessat(_CWD, path, mode, 0)

    @system_call("iii>i")
    def mkdirat(self, folder: int, path: int, _mode: int) -> None:
        self._files.add(self._find(folder, path, follow=False), Folder(writable=True))

    @system_call("ii>i")
    def mkdir(self, path: int, mode: int) -> int:
        return self.mkdirat(_CWD, path, mode)

    @system_call("iii>i")
    def unlinkat(self, folder: int, path: int, flags: int) -> None:
        self._files.remove(self._find(folder, path, follow=False), folder=bool(flags & _AT_REMOVE_FOLDER))

    @system_call("i>i")
    def unlink(self, path: int) -> int:
        return self.unlinkat(_CWD, path, 0)

    @system_call("i>i")
    def rmdir(self, path: int) -> int:
        return self.unlinkat(_CWD, path, _AT_REMOVE_FOLDER)

    @system_call("iiii>i")
    def renameat(self, folder: int, path: int, new_folder: int, new_path: int) -> None:
        self._files.rename(self._find(folder, path, follow=False), self._find(new_folder, new_path, follow=False))

    @system_call("ii>i")
    def rename(self, path: int, new_path: int) -> int:
        return self.renameat(_CWD, path, _CWD, new_path)

    @system_call("ii>i")
    def link(self, path: int, new_path: int) -> None:
        self._files.add(self._find(_CWD, new_path, follow=False), self._find(_CWD, path, follow=False).existing())

    @system_call("iii>i")
    def symlinkat(self, target: int, folder: int, path: int) -> None:
        self._files.symlink(self._find(folder, path, follow=False), self._string(target))

    @system_call("ii>i")
    def symlink(self, target: int, path: int) -> int:
        return self.symlinkat(target, _CWD, path)

    @system_call("iiii>i")
    def readlinkat(self, folder: int, path: int, address: int, size: int) -> int:
        if not isinstance(node := self._find(folder, path, follow=False).existing(), Link):
            raise error(errno.EINVAL)
        self._memory.write(address, node.data[:size])
        return len(node.data[:size])

    @system_call("iii>i")
    def readlink(self, path: int, address: int, size: int) -> int:
        return self.readlinkat(_CWD, path, address, size)

    @system_call("iI>i")
    def ftruncate(self, number: int, size: int) -> None:
        self._files.truncate(number, size)

    @system_call("iI>i")
    def truncate(self, path: int, size: int) -> None:
        self._files.resize(self._find(_CWD, path).existing(), size)

    @system_call("ii>i")
    def futimens(self, number: int, times: int) -> None:
        self._touch(self._files.descriptor(number).node, times)

    @system_call("iiii>i")
    def utimensat(self, folder: int, path: int, times: int, flags: int) -> None:
        self._touch(self._find(folder, path, follow=not flags & _AT_NO_FOLLOW).existing(), times)

    @imported("ii>i")
    def next_entry(self, number: int, address: int) -> int:
        """Fills in a struct dirent, for `readdir` in the glue."""
        descriptor = self._files.descriptors.get(number)
        if descriptor is None or not isinstance(descriptor.node, Folder):
            return 0
        descriptor.listing = descriptor.listing or iter(list(descriptor.node.entries.items()))
        for name, node in descriptor.listing:
            self._memory.write(address, struct.pack("<QB", node.inode, node.type) + self._files.encode(name) + b"\0")
            return address
        return 0

    @system_call("i>i")
    def chdir(self, path: int) -> None:
        self._files.cwd = self._find(_CWD, path).inside()

    @imported("ii>i")
    def getcwd(self, address: int, size: int) -> int:
        path = self._files.encode(Place(self._files.cwd, "", None).path) + b"\0"
        if len(path) > size:
            return self.failed(68) + 1  # ERANGE, and NULL
        self._memory.write(address, path)
        return address

    @system_call("ii>i")
    def clock_gettime(self, clock: int, address: int) -> None:
        self._memory.write(address, _TIME.pack(*divmod(self._now(self._clock(clock)), _SECOND)))

    @system_call("ii>i")
    def clock_getres(self, _clock: int, address: int) -> None:
        self._memory.write(address, _TIME.pack(0, 1000))

    @system_call("ii>i")
    def gettimeofday(self, address: int, _zone: int) -> None:
        self._memory.write(address, struct.pack("<qq", *divmod(self._now(REALTIME) // 1000, 10**6)))

    @system_call("i>I")
    def time(self, address: int) -> int:
        seconds = self._now(REALTIME) // _SECOND
        if address:
            self._memory.write(address, struct.pack("<q", seconds))
        return seconds

    @system_call(">I")
    def clock(self) -> int:
        return self._now(PROCESS_TIME)

    @system_call("iiii>i")
    def clock_nanosleep(self, clock: int, absolute: int, duration: int, _remaining: int) -> None:
        self._meter.sleep((self._time(duration) - (self._now(self._clock(clock)) if absolute else 0)) / _SECOND)

    @system_call("iiiii>i")
    def select(self, count: int, _read: int, _write: int, _errors: int, timeout: int) -> None:
        if count:
            raise error(errno.ENOTSUP)
        seconds, microseconds = struct.unpack("<qq", self._memory.span(timeout, 16)) if timeout else (2**40, 0)
        self._meter.sleep(seconds + microseconds / 1e6)

    @system_call("iii>i")
    def poll(self, _descriptors: int, count: int, milliseconds: int) -> None:
        if count:
            raise error(errno.ENOTSUP)
        self._meter.sleep(milliseconds / 1000)

    @system_call("iii>i")
    def socket(self, _family: int, _kind: int, _protocol: int) -> None:
        raise error(errno.ENOTSUP)

    @system_call("ii>i")
    def getentropy(self, address: int, size: int) -> None:
        self._random(address, size)

    @imported("i>")
    def _Exit(self, status: int) -> None:
        raise Exit(status)

    _exit = _Exit


# Names that libc uses internally. Inside the class, Python would mangle them.
for _name, _method in {
    "wasilibc_tell": Libc.tell,
    "wasilibc_open_nomode": Libc.open_existing,
    "clock": Libc.clock,
}.items():
    setattr(Libc, f"__{_name}", _method)
