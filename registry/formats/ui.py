"""A package's hosted files, and their content types."""

import re
from pathlib import PurePosixPath

from registry.formats.folder import Folder
from registry.manifest import UI_FOLDER

# The system's own table differs between machines, and the digest must not.
_SUFFIXES = {
    "text/html": "html htm",
    "text/css": "css",
    "text/javascript": "js mjs",
    "text/plain": "txt",
    "text/markdown": "md",
    "text/csv": "csv",
    "application/json": "json map",
    "application/manifest+json": "webmanifest",
    "application/pdf": "pdf",
    "application/wasm": "wasm",
    "application/xml": "xml",
    "image/avif": "avif",
    "image/gif": "gif",
    "image/jpeg": "jpg jpeg",
    "image/png": "png",
    "image/svg+xml": "svg",
    "image/webp": "webp",
    "image/x-icon": "ico",
    "font/otf": "otf",
    "font/ttf": "ttf",
    "font/woff": "woff",
    "font/woff2": "woff2",
    "audio/mpeg": "mp3",
    "video/mp4": "mp4",
    "video/webm": "webm",
}
_TYPES = {f".{suffix}": name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_STATED = re.compile(r'([a-z0-9.+-]{1,40}/[a-z0-9.+-]{1,80})(?: *; *charset="?([a-z0-9_-]{1,40})"?)?')


def assets(folder: Folder) -> dict[str, str]:
    found = {}
    for path in sorted(path for path in folder.files if path.startswith(UI_FOLDER)):
        usual = _TYPES.get(PurePosixPath(path).suffix.lower(), "application/octet-stream")
        if stated := _STATED.fullmatch(folder.content_types.get(path, usual).strip().lower()):
            name, charset = stated[1], stated[2] or ("utf-8" if stated[1].startswith("text/") else None)
            found[path.removeprefix(UI_FOLDER)] = f"{name}; charset={charset}" if charset else name
        else:
            folder.note(path, 'the contentType must look like "text/html" or "text/html; charset=utf-8"')
    return found
