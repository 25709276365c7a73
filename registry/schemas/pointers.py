"""Following a JSON pointer."""

from collections.abc import Iterator
from typing import Any


def walk(node: Any, pointer: str) -> Iterator[tuple[Any, str | int]]:
    """Each holder on the way, with the key taken in it. Raises `LookupError`, `TypeError` or `ValueError` if lost."""
    for step in pointer.split("/")[1:]:
        key = int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")
        holder, node = node, node[key]
        yield holder, key
