"""Installing programs from conda-forge, once for all of a user's home folders."""

import asyncio
import fcntl
import os
import sys
from pathlib import Path

import platformdirs

from foundation.errors import Refusal

# A data folder opens only under the major version of PostgreSQL that made it.
_PACKAGES = ["postgresql 18.*", "valkey-server 9.*"]
_FOLDER = "postgresql-18-valkey-9"


def installed() -> Path:
    """The folder that holds the servers' programs."""
    try:
        return from_conda_forge("PostgreSQL and Valkey", _FOLDER, _PACKAGES)
    except Refusal as refusal:
        raise Refusal(f"{refusal}\nTry again, or set DATABASE_URL and REDIS_URL to servers of your own.") from None


def from_conda_forge(name: str, folder: str, packages: list[str]) -> Path:
    # Root runs PostgreSQL as another account, which can't enter root's own folders.
    cache = platformdirs.site_cache_path("toolcrib") if os.geteuid() == 0 else platformdirs.user_cache_path("toolcrib")
    prefix = cache / folder
    complete = prefix / ".complete"
    if not complete.exists():
        mask = os.umask(0o022)
        try:
            prefix.mkdir(parents=True, exist_ok=True)
            with (cache / f"{folder}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not complete.exists():
                    _install(name, packages, prefix, cache / "packages")
                    complete.touch()
        finally:
            os.umask(mask)
    return prefix / "bin"


def _install(name: str, packages: list[str], prefix: Path, downloads: Path) -> None:
    import rattler

    async def install() -> None:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, target_prefix=prefix, cache_dir=downloads, show_progress=True)

    print(f"Installing {name} in {prefix} (once, about 200 MB).", file=sys.stderr, flush=True)
    try:
        asyncio.run(install())
    except Exception as error:
        raise Refusal(f"{name} could not be installed from conda-forge: {error}") from error
