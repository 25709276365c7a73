"""The example packages that ship with the project, as uploads."""

import json
from pathlib import Path
from typing import Any

import yaml
from django.conf import settings

from foundation.errors import NotFound
from registry.formats import disk, uploads


def names() -> list[str]:
    return sorted(readme.parent.name for readme in (settings.RESOURCES_DIR / "examples").glob("*/README.md"))


def _folder(name: str) -> Path:
    if name not in names():
        raise NotFound(f"There is no such example. These exist: {', '.join(names())}.")
    return Path(settings.RESOURCES_DIR, "examples", name)


def summary(name: str) -> dict[str, Any]:
    """The heading and the first paragraph of its README."""
    title, _, body = (_folder(name) / "README.md").read_text(encoding="utf-8").partition("\n")
    return {"id": name, "title": title.lstrip("# "), "description": " ".join(body.strip().split("\n\n")[0].split())}


def upload(name: str) -> dict[str, Any]:
    """A capability manifest and its entry file stand apart, as agents write them. The rest is under `files`."""
    found = uploads.of_files(disk.read(_folder(name)).files)
    files = found["files"]
    if path := next((path for path in ("manifest.json", "manifest.yaml") if path in files), None):
        found["manifest"] = (json.loads if path.endswith(".json") else yaml.safe_load)(files.pop(path))
        runtime = found["manifest"].get("runtime", {})
        if isinstance(files.get(runtime.get("entry")), str):
            found["runtime"] = {"kind": runtime["kind"], "source": files.pop(runtime["entry"])}
    return found
