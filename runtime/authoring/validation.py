"""The one way from an upload to validated content."""

from collections.abc import Mapping
from typing import Any

from registry import builtins
from registry.formats import uploads
from runtime.authoring.building import Validated, build
from runtime.authoring.handover import build_in_worker


def validate_upload(upload: Mapping[str, Any], *, in_worker: bool = False) -> Validated:
    """`upload` fits `UploadBody` or `uploads.SCHEMA`. Raises `InvalidPackage`. Call it in no transaction."""
    folder = uploads.read(upload)
    return build(folder, builtins.declared()) if in_worker else build_in_worker(folder)
