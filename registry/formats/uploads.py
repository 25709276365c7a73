"""The JSON form in which a package travels, over REST and MCP alike."""

import base64
from collections.abc import Iterator, Mapping
from typing import Any

from foundation import jsontext
from foundation.errors import Invalid
from registry.formats import archives
from registry.formats.folder import Folder, normal_path
from registry.manifest import UI_FOLDER, Content

_FILE: dict[str, Any] = {
    "content": {"type": "string"},
    "encoding": {"enum": ["utf-8", "base64"], "default": "utf-8"},
    "contentType": {"type": "string"},
}


def _files_schema(description: str) -> dict[str, Any]:
    def file(**more: Any) -> dict[str, Any]:
        properties = {**more, **_FILE}
        return {"type": "object", "properties": properties, "required": [*more, "content"]}

    return {
        "description": description,
        "anyOf": [
            {"type": "object", "additionalProperties": {"anyOf": [{"type": "string"}, file()]}},
            {"type": "array", "items": file(path={"type": "string"})},
            {"type": "null"},
        ],
    }


SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "manifest": {
            "description": "A capability manifest or an addon.yaml: an object, or JSON or YAML text. "
            "Leave it out if it is among the files.",
            "anyOf": [{"type": "object"}, {"type": "string"}],
        },
        "runtime": {
            "description": "The entry file. For wasm, `source` is base64.",
            "type": "object",
            "properties": {"kind": {"type": "string"}, "source": {"type": "string"}},
            "additionalProperties": False,
        },
        "files": _files_schema("The package's other files, by path."),
        "uiAssets": _files_schema("Static files to host, by path."),
        "archive": {"description": "A whole folder as a ZIP archive, in base64.", "type": "string"},
    },
    "additionalProperties": False,
}


def read(upload: Mapping[str, Any]) -> Folder:
    """It parses no manifest. Keys other than those of `SCHEMA` are the caller's business."""
    folder = Folder()
    if (archive := upload.get("archive")) is not None and (data := _decode(folder, "archive", archive, "base64")):
        archives.unpack("archive", data, folder)
    for key, prefix in (("files", ""), ("uiAssets", UI_FOLDER)):
        for path, file in _entries(folder, key, upload.get(key)):
            # A URL's path is a natural name for a hosted file.
            _add(folder, prefix + normal_path(path).removeprefix("/") if prefix else path, file)
    _add_manifest(folder, upload.get("manifest"))
    runtime = upload.get("runtime") or {}
    folder.source, folder.runtime_kind = runtime.get("source"), runtime.get("kind")
    if folder.source is not None and _decode(folder, "runtime.source", folder.source, "utf-8") is None:
        folder.source = ""
    return folder


def of_files(files: Mapping[str, bytes]) -> dict[str, Any]:
    """The upload of a whole folder."""
    return {"files": {path: _encode(data) for path, data in files.items()}}


def of_content(content: Content) -> dict[str, Any]:
    """An upload that gives this content again, for an author to edit."""
    assets = content.manifest.ui_assets
    files = {path: data for path, data in content.files.items() if not path.startswith(UI_FOLDER)}
    upload = of_files(files)
    if "manifest.json" in files:
        upload["manifest"] = jsontext.loads(upload["files"].pop("manifest.json").encode())
    upload["uiAssets"] = {path: _encode(content.files[UI_FOLDER + path], contentType=assets[path]) for path in assets}
    return upload


def _encode(data: bytes, **more: str) -> str | dict[str, str]:
    try:
        if b"\0" not in data:
            return {"content": data.decode(), **more} if more else data.decode()
    except UnicodeDecodeError:
        pass
    return {"content": base64.b64encode(data).decode(), "encoding": "base64", **more}


def _entries(folder: Folder, key: str, given: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(given, dict):
        yield from given.items()
    elif isinstance(given, list):
        for index, item in enumerate(given):
            if isinstance(item, dict) and isinstance(item.get("path"), str):
                yield item["path"], {name: value for name, value in item.items() if name != "path"}
            else:
                folder.count(key)
                folder.note(f"{key}[{index}]", 'expected an object with "path" and "content"')
    elif given is not None:
        folder.note(key, "expected a map from path to text, or a list of {path, content}")


def _add(folder: Folder, path: str, file: Any) -> None:
    file = {"content": file} if isinstance(file, str) else file
    if not isinstance(file, dict) or "content" not in file or not file.keys() <= _FILE.keys():
        folder.note(path, 'expected text, or an object with "content" and perhaps "encoding" and "contentType"')
    elif (data := _decode(folder, path, file["content"], file.get("encoding", "utf-8"))) is not None:
        folder.add(path, data)
        if file.get("contentType") is not None:
            folder.content_types[normal_path(path)] = str(file["contentType"])
        return
    folder.count(path)


def _decode(folder: Folder, path: str, text: Any, encoding: Any) -> bytes | None:
    encoding = str(encoding).lower()
    if not isinstance(text, str) or encoding not in ("base64", "utf-8", "utf8"):
        folder.note(path, 'the content must be a string, and its encoding "utf-8" or "base64"')
        return None
    try:
        return from_base64(text) if encoding == "base64" else text.encode()
    except ValueError:
        folder.note(path, f"the content is not valid {encoding}")
        return None


def from_base64(text: str) -> bytes:
    return base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True)


def _add_manifest(folder: Folder, manifest: Any) -> None:
    if isinstance(manifest, dict):
        folder.has_lines = False
        name = "addon.yaml" if "addons" in manifest else "manifest.json"
        try:
            data = jsontext.dumps(manifest)
        except Invalid as error:
            raise folder.refusal(name, error.message) from None
        folder.add(name, data)
    elif isinstance(manifest, str):
        text = manifest.removeprefix("\ufeff")
        is_addon = "\naddons:" in "\n" + text
        _add(
            folder, "addon.yaml" if is_addon else "manifest.json" if text.lstrip()[:1] == "{" else "manifest.yaml", text
        )
    elif manifest is not None:
        raise folder.refusal("manifest", "expected an object, or JSON or YAML text")
