"""Encryption at rest. The first key in TOOLCRIB_ENCRYPTION_KEYS encrypts, and any of them decrypts."""

from functools import cache

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models


@cache
def _keys() -> MultiFernet:
    if not settings.ENCRYPTION_KEYS:
        raise ImproperlyConfigured("TOOLCRIB_ENCRYPTION_KEYS is not set. `toolcrib up` generates it.")
    return MultiFernet([Fernet(key) for key in settings.ENCRYPTION_KEYS])


def encrypt(plain: bytes) -> str:
    return _keys().encrypt(plain).decode()


def decrypt(ciphertext: str) -> bytes:
    return _keys().decrypt(ciphertext)


class EncryptedField(models.TextField):
    """Holds what `encrypt` returned. Key rotation finds its work by this type."""
