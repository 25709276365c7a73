"""Reading a bundle's content back, checked against its digest."""

import threading
from functools import lru_cache
from uuid import UUID

from cachetools import LRUCache, cached

from foundation.database import borrowed
from foundation.errors import Conflict
from registry.digests import digest_of
from registry.manifest import Content, Manifest
from registry.models import Bundle, BundleFile

_CACHED_BYTES = 128 * 2**20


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
    stored = BundleFile.objects.filter(bundle_id=bundle_id).order_by("path").values_list("path", "content")
    files = {path: bytes(content) for path, content in stored}
    if digest_of(manifest, files) != digest:
        raise Conflict("The stored code does not match its digest, so it is not used.", code="unavailable")
    return Content(Manifest.from_json(manifest), files)


def content_of(bundle: Bundle) -> Content:
    return verified_content(bundle.id, bundle.digest)


def text_of(data: bytes) -> str | None:
    """None for a binary file."""
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None
