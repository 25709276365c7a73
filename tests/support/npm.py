"""npm packages, installed once and kept between runs."""

import fcntl
import os
import shutil
import subprocess

import pytest

from runtime.sandbox import bundling


def node_modules(pytestconfig, *more):
    """The folder with the packages that `init` pins, and `more`."""
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    if not shutil.which("npm"):
        give_up("needs Node.js")
    wanted = [*(f"{name}@{version}" for name, version in bundling.DEPENDENCIES.items()), *more]
    kept = pytestconfig.cache.mkdir("npm-" + "-".join(wanted))
    command = ["npm", "install", "--prefix", kept, "--no-audit", "--no-fund", "--ignore-scripts", *wanted]
    with (kept / "installing").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The test processes share the folder.
        if not (kept / "node_modules/.package-lock.json").exists() and subprocess.run(command, timeout=300).returncode:
            give_up("npm can't install zod, Effect and esbuild")
    return kept / "node_modules"
