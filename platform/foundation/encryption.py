"""Encryption at rest. The first key in TOOLCRIB_ENCRYPTION_KEYS encrypts, and any of them decrypts."""

import os
from collections.abc import Iterator
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models

from foundation import envfiles
from foundation.errors import Conflict

KEYS = "TOOLCRIB_ENCRYPTION_KEYS"


class WrongKeys(Conflict):
    code = "unavailable"

    def __init__(self) -> None:
        super().__init__(f"{KEYS} can't read the stored secrets. Use the keys that wrote them.")


def keys() -> list[str]:
    """Read afresh each time, so that a rotation needs no restart."""
    text = os.environ.get(KEYS) or envfiles.read(settings.HOME_DIR / "keys.env").get(KEYS, "")
    if not text.strip():
        raise ImproperlyConfigured(f"{KEYS} is not set. `toolcrib up` generates it.")
    return [key.strip() for key in text.split(",")]


def _keys() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in keys()])


def encrypt(plain: bytes) -> str:
    return _keys().encrypt(plain).decode()


def decrypt(ciphertext: str) -> bytes:
    try:
        return _keys().decrypt(ciphertext)
    except InvalidToken:
        raise WrongKeys from None


class EncryptedField(models.TextField):
    """Holds what `encrypt` returned. Key rotation finds its work by this type."""


def columns() -> Iterator[tuple[Any, str]]:
    """The rows that hold a value, and the field's name, for every encrypted field."""
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if isinstance(field, EncryptedField):
                yield model._base_manager.filter(**{f"{field.name}__gt": ""}), field.name
