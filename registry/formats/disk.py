"""Reading a package from a folder or an archive on the author's machine."""

import os
from pathlib import Path

from pathspec import GitIgnoreSpec

from registry.formats import archives
from registry.formats.folder import MAX_BYTES, MAX_PATH, TOO_LARGE, Folder, path_problem
from registry.formats.ignoring import always_ignored

IGNORE_FILE = ".toolcribignore"


def read(path: Path) -> Folder:
    folder = Folder()
    try:
        if path.is_dir():
            rules = path / IGNORE_FILE
            lines = rules.read_text("utf-8-sig", "replace").splitlines() if rules.is_file() else []
            _walk(path, "", GitIgnoreSpec.from_lines(lines), folder)
        else:
            with path.open("rb") as stream:
                data = stream.read(2 * MAX_BYTES + 1)
            if len(data) > 2 * MAX_BYTES:
                raise folder.refusal(path.name, TOO_LARGE)
            archives.unpack(path.name, data, folder)
    except OSError as error:
        raise folder.refusal(str(error.filename or path), f"it can't be read: {error.strerror}") from None
    return folder


def _walk(directory: Path, prefix: str, ignored: GitIgnoreSpec, folder: Folder) -> None:
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        name, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
        if always_ignored(entry.name) or ignored.match_file(name + "/" * is_folder):
            continue
        if is_folder and len(name) < MAX_PATH:
            _walk(Path(entry.path), f"{name}/", ignored, folder)
        elif entry.is_file(follow_symlinks=False):
            with Path(entry.path).open("rb") as stream:
                folder.add(name, stream.read(folder.room + 1))
        else:
            folder.count(name)
            folder.note(name, path_problem(name) or archives.LINK)
