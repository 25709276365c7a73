"""Bundles a `module` program with its npm dependencies, on the author's machine. It runs none of their code."""

import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from runtime.sandbox.js.sources import MissingPackage, Sources
from runtime.sandbox.meter import COMPILE_LIMITS, Meter
from runtime.sandbox.types import Kind, Problem, Program

BUNDLE = "dist/bundle.mjs"
DEPENDENCIES = {"effect": "4.2.3", "esbuild": "0.28.2", "zod": "4.6.7"}
"""The versions that a new package pins."""

_SDK = Path(__file__).parent / "js" / "sdk"
MOST_SECONDS = 120


class BundleFailed(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def declarations() -> dict[str, bytes]:
    """The type declarations of both SDKs, by file name."""
    return {path.name: path.read_bytes() for path in sorted(_SDK.glob("*.d.ts"))}


def needed(files: Mapping[str, bytes], entry: str) -> bool:
    """Does the entry, or a file that it reaches, import an npm package that is not among `files`?"""
    if entry not in files:
        return False
    sources = Sources(Program(Kind.MODULE, "", files, entry), lambda _name, text, _meter: text)
    return any(isinstance(error, MissingPackage) for *_, error in sources.reach(Meter(COMPILE_LIMITS)).unresolved)


def bundle(folder: Path, entry: str) -> dict[str, bytes]:
    """`BUNDLE`, which is the program's entry from then on, and its source map."""

    def failed(message: str) -> BundleFailed:
        return BundleFailed([Problem(entry, None, message)])

    if not (node := shutil.which("node")):
        raise failed("this imports npm packages, and bundling them needs Node.js: install it")
    command = [node, str(_SDK / "bundle.mjs"), entry, BUNDLE]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        raise failed(f"bundling took longer than {MOST_SECONDS} seconds") from None
    if "Cannot find module 'esbuild'" in done.stderr:
        packages = " ".join(f"{name}@{version}" for name, version in DEPENDENCIES.items())
        raise failed(f"this imports npm packages, and bundling them needs esbuild: run `npm install {packages}`")
    if done.returncode:
        raise failed(f"esbuild failed: {done.stderr.strip()[-1000:]}")
    outcome = json.loads(done.stdout)
    if "problems" in outcome:
        raise BundleFailed([Problem(*problem) for problem in outcome["problems"]])
    return {BUNDLE: outcome["code"].encode(), f"{BUNDLE}.map": outcome["map"].encode()}
