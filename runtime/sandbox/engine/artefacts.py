"""Compiled code on disk: built once for a machine's user, in a process of its own that can be bounded and killed."""

import fcntl
import hashlib
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from runtime.sandbox import settings

_MOST_BYTES = 2 * 2**30
_SANDBOX = Path(__file__).parent.parent
_ENGINE_SOURCES = ("engine/config.py", "engine/linker.py", "engine/binary.py")


class BuildFailed(Exception):
    """The builder refused its input, or passed its limits."""


def key(*, sources: Iterable[str] = (), packages: Iterable[str] = (), content: bytes = b"") -> str:
    """Names everything that an artefact depends on: our source files, installed packages, and the processor."""
    digest = hashlib.sha256(repr([_processor(), *map(version, ["wasmtime", *packages])]).encode())
    for data in [*((_SANDBOX / source).read_bytes() for source in (*_ENGINE_SOURCES, *sources)), content]:
        digest.update(hashlib.sha256(data).digest())
    return digest.hexdigest()[:40]


def obtain(builder: str, name: str, *, seconds: int, content: bytes = b"") -> Path:
    """The folder `name`, which the module `builder` fills if it is missing. `content` is its standard input."""
    cache = root()
    folder = cache / name
    if not folder.is_dir():
        # Names that start alike share a lock, which bounds the number of lock files.
        with (cache / f"{name[:7]}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                with tempfile.TemporaryDirectory(dir=cache, prefix="building-") as work:
                    (built := Path(work, "built")).mkdir()
                    _build(builder, built, seconds, content)
                    built.rename(folder)
                _prune(cache)
    os.utime(folder)
    return folder


def root() -> Path:
    folder = settings.cache_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError(
            f"{folder} holds machine code, so it must belong to this user and be writable by no other"
        )
    return folder


def _build(builder: str, folder: Path, seconds: int, content: bytes) -> None:
    environment = {
        "PYTHONPATH": os.pathsep.join([str(_SANDBOX.parent.parent), *sys.path]),
        "TMPDIR": str(folder.parent),
    }
    environment |= {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
    try:
        done = subprocess.run(
            [sys.executable, "-m", builder],
            input=content,
            capture_output=True,
            timeout=seconds,
            cwd=folder,
            env=environment,
        )
    except subprocess.TimeoutExpired:
        raise BuildFailed(f"compiling took longer than {seconds} seconds") from None
    if done.returncode < 0:
        raise BuildFailed(f"compiling passed its limit of CPU or memory ({signal.Signals(-done.returncode).name})")
    if done.returncode:
        raise BuildFailed(done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:500])
    for file in folder.iterdir():
        with file.open("rb") as written:
            os.fsync(written.fileno())


def _prune(root: Path) -> None:
    """Drops what was used longest ago. A process that has mapped it keeps it."""
    with (root / "prune.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folders = [path for path in root.iterdir() if not path.name.startswith("building-") and path.is_dir()]
        for abandoned in root.glob("building-*"):
            with suppress(OSError):
                if abandoned.stat().st_mtime < time.time() - 86400:
                    shutil.rmtree(abandoned)
        total = 0
        for folder in sorted(folders, key=lambda path: path.stat().st_mtime, reverse=True):
            total += sum(file.stat().st_size for file in folder.iterdir())
            if total > _MOST_BYTES:
                with tempfile.TemporaryDirectory(dir=root, prefix="building-") as bin_:
                    shutil.move(folder, bin_)


def _processor() -> str:
    """Code is compiled for this processor's features, and a home folder may be shared between machines."""
    try:
        with Path("/proc/cpuinfo").open() as lines:
            return next((line for line in lines if line.startswith(("flags", "Features"))), platform.machine())
    except OSError:
        return platform.machine()
