"""A bundle's digest, and reading its content back."""

import hashlib
import threading
from collections.abc import Mapping
from functools import lru_cache
from uuid import UUID

from cachetools import LRUCache, cached

from foundation import jsontext
from foundation.database import borrowed
from foundation.errors import Conflict
from registry.manifest import Content, Manifest
from registry.models import Bundle, BundleFile

_CACHED_BYTES = 128 * 2**20


def digest_of(manifest: str, files: Mapping[str, bytes]) -> str:
    """SHA-256 over the manifest and the SHA-256 of each file, as JSON with sorted keys."""
    listing = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    covered = jsontext.dumps({"manifest": jsontext.loads(manifest.encode()), "files": listing}, sort_keys=True)
    return "sha256:" + hashlib.sha256(covered).hexdigest()


@lru_cache(maxsize=1024)
def manifest_of(bundle_id: UUID) -> Manifest:
    return Manifest.from_json(Bundle.objects.values_list("manifest", flat=True).get(pk=bundle_id))


@cached(
    LRUCache(_CACHED_BYTES, getsizeof=lambda content: 2**16 + sum(map(len, content.files.values()))),
    lock=threading.Lock(),
)
@borrowed()
def verified_content(bundle_id: UUID, digest: str) -> Content:
    manifest = Bundle.objects.values_list("manifest", flat=True).get(pk=bundle_id)
    stored = BundleFile.objects.filter(bundle_id=bundle_id).values_list("path", "content")
    files = {path: bytes(content) for path, content in stored}
    if digest_of(manifest, files) != digest:
        raise Conflict("The stored code does not match its digest, so it was not run.", code="unavailable")
    return Content(Manifest.from_json(manifest), files)
