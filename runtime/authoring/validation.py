"""The one way from an upload to validated content."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from foundation.rest import Body
from registry import builtins
from registry.formats import uploads
from runtime.authoring.building import Validated, build
from runtime.authoring.handover import build_in_worker

UPLOAD_SCHEMA = uploads.SCHEMA


def _described(key: str) -> dict[str, Any]:
    return {"required": False, "help_text": UPLOAD_SCHEMA["properties"][key]["description"]}


class RuntimeBody(Body):
    kind = serializers.CharField(required=False)
    source = serializers.CharField(required=False, trim_whitespace=False, allow_blank=True)  # type: ignore[assignment]


class UploadBody(Body):
    manifest = serializers.JSONField(**_described("manifest"))
    runtime = RuntimeBody(**_described("runtime"))
    files = serializers.JSONField(allow_null=True, **_described("files"))
    uiAssets = serializers.JSONField(allow_null=True, **_described("uiAssets"))
    archive = serializers.CharField(**_described("archive"))


def validate_upload(upload: Mapping[str, Any], *, in_worker: bool = False) -> Validated:
    """`upload` fits `UploadBody` or `UPLOAD_SCHEMA`. Raises `InvalidPackage`. Call it outside any transaction."""
    folder = uploads.read(upload)
    return build(folder, builtins.declared()) if in_worker else build_in_worker(folder)
