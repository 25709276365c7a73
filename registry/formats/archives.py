"""Unpacking a ZIP archive of a package, in memory. No size that an archive declares is trusted."""

import io
import stat
import zipfile
import zlib
from collections.abc import Iterator

from registry.formats.folder import ADDON_FILES, CAPABILITY_FILES, MAX_BYTES, MAX_FILES, Folder, path_problem
from registry.formats.ignoring import always_ignored

LINK = "links and special files can't be part of a package"
_MAX_ENTRIES = 2 * MAX_FILES
"""Folders are entries too."""
_DAMAGED = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)

Entry = tuple[str, bytes | None]


class _Refused(Exception):
    pass


def unpack(name: str, data: bytes, folder: Folder) -> None:
    try:
        entries = list(_entries(data))
    except _Refused as error:
        raise folder.refusal(name, str(error)) from None
    except _DAMAGED as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise folder.refusal(name, f"this is not a readable ZIP archive: {reason}") from None
    kept = [(path.removeprefix("./"), content) for path, content in entries]
    kept = [(path, content) for path, content in kept if path_problem(path) or not always_ignored(path)]
    wrapper = _wrapper([path for path, _ in kept])
    for path, content in kept:
        if content is None:
            folder.note(path, LINK)
        else:
            folder.add(path.removeprefix(wrapper), content)


def _wrapper(paths: list[str]) -> str:
    """The one folder around everything, which compressing a folder adds."""
    top = paths[0].partition("/")[0] + "/" if paths else ""
    holds_manifest = any(top + name in paths for name in (*CAPABILITY_FILES, *ADDON_FILES))
    return top if holds_manifest and not path_problem(top[:-1]) and all(p.startswith(top) for p in paths) else ""


def _entries(data: bytes) -> Iterator[Entry]:
    # Opening an archive makes an object of every directory record, so they are counted first.
    if data.count(b"PK\x01\x02") > _MAX_ENTRIES:
        raise _Refused(f"it has more than {MAX_FILES} files")
    room = MAX_BYTES
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.compress_size for member in archive.infolist()) > len(data):
            raise _Refused("its files overlap")
        for member in archive.infolist():
            if member.filename.endswith("/"):
                continue
            if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
                yield member.filename, None
                continue
            # zipfile inflates the other methods with no bound on their output.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise _Refused(f"{member.filename} is compressed with a method other than Deflate")
            if member.flag_bits & 1:
                raise _Refused(f"{member.filename} is encrypted")
            with archive.open(member) as stream:
                content = stream.read(room + 1)
            if (room := room - len(content)) < 0:
                raise _Refused(f"it unpacks to more than {MAX_BYTES // 2**20} MiB")
            yield member.filename, content
