"""The secrets of one run: which the guest may read, and the handles that stand for sealed ones."""

import base64
import binascii
import os
from collections.abc import Iterable, Mapping

from runtime.sandbox.errors import Refusal
from runtime.sandbox.redaction import Redactor
from runtime.sandbox.types import ErrorCode, Secret


class Vault:
    def __init__(self, declared: Mapping[str, Secret], hidden: Iterable[str]) -> None:
        self._declared = declared
        self._handles: dict[str, str] = {}
        self.read: list[str] = []
        self.redactor = Redactor([*(secret.value for secret in declared.values() if secret.value), *hidden])
        self.sealed = Redactor(secret.value for secret in declared.values() if secret.value and secret.sealed)
        """For replies, since a server may echo what it was sent."""

    def get(self, name: str) -> str:
        secret = self._declared.get(name)
        if secret is None:
            raise Refusal(f'The secret "{name}" is not declared in the manifest.', ErrorCode.SECRET_MISSING)
        if secret.value is None:
            raise Refusal(f'The secret "{name}" {secret.missing.rstrip(".")}.', ErrorCode.SECRET_MISSING)
        if name not in self.read:
            self.read.append(name)
        if secret.sealed:
            return self._handles.setdefault(name, f"sealed-{os.urandom(12).hex()}")
        return secret.value

    def unseal(self, header: bytes) -> bytes:
        """Puts values in place of handles in a header's value, also inside the base64 of Basic authentication."""
        if self._handles and header[:6].lower() == b"basic ":
            try:
                credentials = base64.b64decode(header[6:], validate=True)
            except binascii.Error:
                credentials = b""
            if (unsealed := self._substitute(credentials)) != credentials:
                return header[:6] + base64.b64encode(unsealed)
        return self._substitute(header)

    def _substitute(self, data: bytes) -> bytes:
        for name, handle in self._handles.items():
            data = data.replace(handle.encode(), (self._declared[name].value or "").strip().encode())
        return data
