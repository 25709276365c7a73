"""Reading what a reviewer gives: keys, a kept checkpoint, a proof and the files, as they were typed or saved."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from audit.verify import archive, notes
from audit.verify.earlier import Earlier
from audit.verify.errors import Broken, Unusable
from audit.verify.notes import Checkpoint, Key

MAX_TEXT_BYTES = 64 * 2**20


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise Unusable(f"{path} is larger than {MAX_TEXT_BYTES} bytes, and is not a ZIP file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Unusable(f"{path} is not UTF-8 text. Save it as UTF-8, or download it again.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(_text(path))
    except (ValueError, RecursionError) as error:
        advice = "Of exports, only the ZIP form can be verified."
        raise Unusable(f"{path} is not valid JSON ({error}). {advice}") from None


def _value(path: Path, name: str) -> str:
    """A file's text or, if it is a saved reply of the API, one value in it. A list under the plural wins."""
    text = _text(path).strip()
    if not text.startswith("{"):
        return text
    reply = read_json(path)
    if isinstance(several := reply.get(f"{name}s"), list) and several:
        return "\n".join(map(str, several))
    if not isinstance(value := reply.get(name), str):
        raise Unusable(f'{path} has no "{name}".')
    return value


def read_keys(given: Sequence[str]) -> list[Key]:
    """Each is a key, or a file of keys."""
    keys = []
    for item in given:
        text = _value(Path(item), "key") if os.path.isfile(item) else item  # noqa: PTH113  A long key is no error here.
        words = [word for line in text.splitlines() if not line.lstrip().startswith("#") for word in line.split()]
        if not words:
            raise Unusable(f"There is no key in {item!a}.")
        keys += [Key.parse(word.strip("\"'")) for word in words]
    return keys


def read_earlier(path: Path, proof: Path | None, keys: Sequence[Key]) -> Earlier:
    """`path` is a checkpoint, or an earlier export or receipt."""
    if is_zipfile(path):
        checkpoint = archive.open_export(path, keys).checkpoint
    else:
        lines = [line.strip() for line in _value(path, "checkpoint").splitlines() if line.strip()]
        text = "".join(f"{line}\n" for line in lines if not line.startswith("—"))
        note = text + "\n" + "".join(f"{line}\n" for line in lines if line.startswith("—"))
        try:
            checkpoint = Checkpoint.open(note, keys, f"Your checkpoint {path}")
        except Broken as error:
            raise Unusable(str(error)) from None
    try:
        return Earlier(checkpoint, notes.decode_all(read_json(proof)["proof"]) if proof else None)
    except (ValueError, KeyError, TypeError):
        raise Unusable(f'{proof} is not a consistency proof: "proof" must be a list of hashes in base64.') from None


def is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def files_in(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the ZIP files in it."""
    found = []
    for path in paths:
        inside = sorted(path.glob("[!.]*.[zZ][iI][pP]")) if path.is_dir() else [path]
        if not inside:
            raise Unusable(f"There are no exports in {path} itself. Name the folder that holds one schedule's files.")
        found += inside
    return found
