"""Writing new package folders."""

import json
from pathlib import Path

from foundation.errors import Conflict, Invalid
from toolcrib.resources import RESOURCES

STARTERS = {
    "javascript": "the body of an async function",
    "module": "a TypeScript module whose default export is a Tool",
    "sdk": "a TypeScript module with defineTool, zod and Effect",
    "python": "a Python script",
    "node": "a Node-style script",
    "wasm": "a WASI command",
    "addon": "an addon.yaml with a Python script",
}
_PLACEHOLDER = b"PACKAGE_ID"
_TYPESCRIPT = {
    "compilerOptions": {
        "strict": True,
        "noEmit": True,
        "skipLibCheck": True,
        "target": "es2023",
        "module": "preserve",
        "moduleResolution": "bundler",
    }
}


def starter(name: str, package: str) -> dict[str, bytes]:
    sources = (path for path in (RESOURCES / "templates/starters" / name).iterdir() if path.is_file())
    files = {path.name: path.read_bytes().replace(_PLACEHOLDER, package.encode()) for path in sources}
    if name in ("module", "sdk"):
        from runtime.sandbox import bundling

        npm = {"name": package.lower(), "private": True, "type": "module", "dependencies": bundling.DEPENDENCIES}
        files |= {f"types/{path}": data for path, data in bundling.declarations().items()}
        files |= {"package.json": _json(npm), "tsconfig.json": _json(_TYPESCRIPT)}
        files |= {".gitignore": b"node_modules/\n", ".toolcribignore": b"types/\ntsconfig.json\n"}
    return files


def _json(value: object) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"


def write(folder: Path, files: dict[str, bytes], *, replace: bool = False) -> None:
    """Unless `replace`, nothing is written if any of the files is there already."""
    present = [name for name in sorted(files) if (folder / name).exists() or (folder / name).is_symlink()]
    if present and not replace:
        raise Conflict(f"{folder} already has {', '.join(present)}. Choose another folder, or give --force.")
    try:
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).unlink(missing_ok=True)
            (folder / name).write_bytes(data)
    except OSError as error:
        raise Invalid(f"{error.filename} can't be written: {error.strerror}.") from None
