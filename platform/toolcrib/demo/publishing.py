"""Publishing one of the examples that ship with the project."""

from collections.abc import Mapping
from typing import Any

import yaml

from toolcrib.client import Client
from toolcrib.resources import RESOURCES


def publish_example(author: Client, example: str, secrets: Mapping[str, str]) -> Any:
    """Returns the publication. Doing it again changes only the secrets."""
    files = {path.name: path.read_text(encoding="utf-8") for path in (RESOURCES / "examples" / example).iterdir()}
    route = f"packages/{yaml.safe_load(files['manifest.yaml'])['packageId']}/"
    if author.request("GET", route).status == 200:
        author.put(route, {"files": files})
    else:
        author.post("packages/", {"files": files})
    for name, value in secrets.items():
        author.put(f"{route}secrets/{name}/", {"value": value})
    return author.post(f"{route}publish/")
