"""Signing for a log. Every listed key signs, so that a reviewer's key keeps working through a rotation."""

from base64 import urlsafe_b64decode
from functools import cache
from uuid import UUID

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.core.exceptions import ImproperlyConfigured

from audit import conf
from audit.verify import notes


@cache
def _secret(text: str) -> Ed25519PrivateKey:
    try:
        return Ed25519PrivateKey.from_private_bytes(urlsafe_b64decode(text))
    except ValueError:
        raise ImproperlyConfigured("Each of TOOLCRIB_SIGNING_KEYS must be 32 bytes in URL-safe base64.") from None


def _secrets() -> list[Ed25519PrivateKey]:
    if not conf.SIGNING_KEYS:
        raise ImproperlyConfigured("TOOLCRIB_SIGNING_KEYS is not set. `toolcrib up` generates it.")
    return [_secret(text) for text in conf.SIGNING_KEYS]


def name_of(log_id: UUID) -> str:
    """The name of the log's keys, and its first origin."""
    return f"toolcrib/{log_id}"


def keys_of(log_id: UUID) -> list[notes.Key]:
    """The current key is first."""
    return [notes.Key(name_of(log_id), secret.public_key().public_bytes_raw()) for secret in _secrets()]


def sign(log_id: UUID, text: str) -> str:
    return notes.sign(text, name_of(log_id), _secrets())
