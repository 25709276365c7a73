"""Finding the manifest among a package's files."""

import re
from typing import Any

from registry.formats import documents
from registry.formats.documents import Document
from registry.formats.folder import ADDON_FILES, CAPABILITY_FILES, Folder

MAX_MANIFEST_BYTES = 16 * 2**20
_NPM = "package.json"
_NPM_ENTRIES = ("index.ts", "main.ts", "src/index.ts", "index.js", "main.js", "index.mjs")


def manifest(folder: Folder) -> Document:
    names = [path for path in folder.files if path.lower() in (*CAPABILITY_FILES, *ADDON_FILES)]
    if len(names) > 1:
        raise folder.refusal(names[1], f"a package has one manifest, and there is also {names[0]}")
    if not names and _NPM not in folder.files:
        raise folder.refusal("manifest.json", "there is no manifest.json, manifest.yaml or addon.yaml")
    name = names[0] if names else _NPM
    if len(folder.files[name]) > MAX_MANIFEST_BYTES:
        raise folder.refusal(name, f"the manifest is larger than {MAX_MANIFEST_BYTES // 2**20} MiB")
    document = documents.load(name, folder.files[name])
    if not names:
        document.value = _from_npm(document.value, folder)
    if not folder.has_lines:
        document.root = None
    return document


def is_addon(document: Document) -> bool:
    return document.file.lower() in ADDON_FILES


def _from_npm(package: dict[str, Any], folder: Folder) -> dict[str, Any]:
    """A module that needs no secrets or network needs no manifest of its own."""
    entry = package.get("main") or next((path for path in _NPM_ENTRIES if path in folder.files), _NPM_ENTRIES[0])
    derived: dict[str, Any] = {key: package[key] for key in ("version", "description") if key in package}
    if isinstance(name := package.get("name"), str):
        derived["packageId"] = re.sub(r"^@[^/]*/", "", name).replace(".", "-")
    return {**derived, "runtime": {"kind": "module", "entry": entry}}
