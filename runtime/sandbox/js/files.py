"""The host's half of Node's `fs`: system calls on the run's filesystem."""

import errno
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any

from runtime.sandbox.errors import Refusal
from runtime.sandbox.relay import Answer, Relay, operation
from runtime.sandbox.settings import MOST_MESSAGE_BYTES
from runtime.sandbox.system.filesystem import Filesystem, Folder


def _system_call(method: Callable[..., Answer | None]) -> Callable[..., Answer | None]:
    @wraps(method)
    def call(*arguments: Any) -> Answer | None:
        try:
            return method(*arguments)
        except OSError as failure:
            code = errno.errorcode[failure.errno or errno.EIO]
            raise Refusal(f"{code}: {str(failure.strerror).lower()}", code) from None

    return operation(call)


class FileRelay(Relay):
    @cached_property
    def _files(self) -> Filesystem:
        return self.session.filesystem()

    @_system_call
    def open(self, _: bytes, path: str, flags: dict[str, bool]) -> Answer:
        return self._files.open(self._files.find(path), **flags), b""

    @_system_call
    def close(self, _: bytes, number: int) -> None:
        self._files.close(number)

    @_system_call
    def read(self, _: bytes, number: int, size: int | None, offset: int | None) -> Answer:
        size = MOST_MESSAGE_BYTES if size is None else max(0, min(size, MOST_MESSAGE_BYTES))
        return None, bytes(self._files.read(number, size, offset))

    @_system_call
    def write(self, data: bytes, number: int, offset: int | None) -> Answer:
        return self._files.write(number, data, offset), b""

    @_system_call
    def stat(self, _: bytes, file: str | int) -> Answer:
        node = self._files.descriptor(file).node if isinstance(file, int) else self._files.find(file).existing()
        kind = node.type.name.lower()
        return {
            "kind": kind,
            "size": len(node.data),
            "ino": node.inode,
            "ms": node.modified // 10**6,
            "writable": node.writable,
        }, b""

    @_system_call
    def ftruncate(self, _: bytes, number: int, size: int) -> None:
        self._files.truncate(number, int(size))

    @_system_call
    def scandir(self, _: bytes, path: str) -> Answer:
        entries = self._files.find(path).inside()[-1][1].entries
        return sorted((name, node.type.name.lower()) for name, node in entries.items()), b""

    @_system_call
    def mkdir(self, _: bytes, path: str) -> None:
        self._files.add(self._files.find(path), Folder(writable=True))

    @_system_call
    def rmdir(self, _: bytes, path: str) -> None:
        self._files.remove(self._files.find(path), folder=True)

    @_system_call
    def unlink(self, _: bytes, path: str) -> None:
        self._files.remove(self._files.find(path), folder=False)

    @_system_call
    def rename(self, _: bytes, source: str, target: str) -> None:
        self._files.rename(self._files.find(source), self._files.find(target))

    @_system_call
    def chdir(self, _: bytes, path: str) -> Answer:
        place = self._files.find(path)
        self._files.cwd = place.inside()
        return place.path, b""
