"""JSON that the platform has stored as text."""

from typing import Any

from foundation import jsontext


def parsed(text: bytes | str | None) -> Any:
    """None if there is none, as when a payload has been erased."""
    return jsontext.loads(text.encode() if isinstance(text, str) else text) if text else None
