"""Encryption at rest. The first key in TOOLCRIB_ENCRYPTION_KEYS encrypts, and any of them decrypts."""

import os

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models

KEYS = "TOOLCRIB_ENCRYPTION_KEYS"


def keys() -> list[str]:
    """Read afresh each time, so that a rotation needs no restart."""
    text = os.environ.get(KEYS, "")
    if not text and (path := settings.HOME_DIR / "keys.env").exists():
        text = dict(line.partition("=")[::2] for line in path.read_text(encoding="utf-8").splitlines()).get(KEYS, "")
    if not text.strip():
        raise ImproperlyConfigured(f"{KEYS} is not set. `toolcrib up` generates it.")
    return [key.strip() for key in text.split(",")]


def _keys() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in keys()])


def encrypt(plain: bytes) -> str:
    return _keys().encrypt(plain).decode()


def decrypt(ciphertext: str) -> bytes:
    return _keys().decrypt(ciphertext)


class EncryptedField(models.TextField):
    """Holds what `encrypt` returned. Key rotation finds its work by this type."""
