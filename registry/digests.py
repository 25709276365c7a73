"""A bundle's digest. It needs no Django."""

import hashlib
from collections.abc import Mapping

from foundation import jsontext


def digest_of(manifest: str, files: Mapping[str, bytes]) -> str:
    """SHA-256 over the manifest and the SHA-256 of each file, as JSON with sorted keys."""
    listing = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    covered = jsontext.dumps({"manifest": jsontext.loads(manifest.encode()), "files": listing}, sort_keys=True)
    return "sha256:" + hashlib.sha256(covered).hexdigest()
