"""How an event commits to the parts of its payload."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from audit.verify.errors import Broken

PARTS = ("details", "content")
SALT_BYTES = 16


def check_payload(event: Mapping[str, Any], payload: Mapping[str, Any], index: int) -> None:
    for part in PARTS:
        if part in payload:
            salt = bytes.fromhex(payload[part + "_salt"])
            digest = sha256(salt + payload[part].encode()).hexdigest()
            if len(salt) != SALT_BYTES or digest != event.get(part + "_hash"):
                raise Broken(f"The {part} of event {index} ({event['id']}) was changed, or swapped for another's.")
