"""Turning an author's folder into a bundle's content. It compiles authored code, so the web process never calls it."""

from dataclasses import dataclass
from functools import cached_property

from foundation import jsontext
from registry.digests import digest_of
from registry.formats import capability
from registry.formats.folder import Folder
from registry.formats.problems import InvalidPackage
from registry.manifest import Content


@dataclass(frozen=True)
class Validated:
    kind: str
    """The authoring format: `capability`, `addon`, `tool` or `sdk`."""
    content: Content

    @cached_property
    def digest(self) -> str:
        return digest_of(self.content.manifest.to_json(), self.content.files)


def build(folder: Folder) -> Validated:
    if folder.problems:
        raise InvalidPackage(folder.problems)
    document = jsontext.loads(folder.files.pop("manifest.json", b"{}"))
    return Validated(capability.KIND, capability.parse(document, folder.source, folder.files))
