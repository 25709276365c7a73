"""Rotating the encryption key while the platform runs."""

import os
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.db import connection, transaction

from audit import recording
from audit.catalogue import registry as events
from foundation import encryption, envfiles
from foundation.errors import Refusal
from toolcrib.home import Home
from toolcrib.stack.configuration import write_values
from workspaces.signin.adapters import rotate_second_factors

_LOCK = 0x70_01_C2_1C


def _reencrypt(keys: list[str]) -> int:
    """Each value in a commit of its own, so that no call waits for the whole."""
    fernet, count = MultiFernet([Fernet(key) for key in keys]), 0

    def again(text: str) -> str:
        try:
            return fernet.rotate(text).decode()
        except InvalidToken:
            raise Refusal("A stored value fits none of the keys, so no key was retired. Restore its key.") from None

    for rows, name in encryption.columns():
        for pk, text in rows.values_list("pk", name):
            # A value that has changed meanwhile was written under the new key.
            count += rows.filter(pk=pk, **{name: text}).update(**{name: again(text)})
    with transaction.atomic():
        return count + rotate_second_factors(again)


def _save(home: Home, keys: list[str]) -> None:
    write_values(home.keys, envfiles.read(home.keys) | {encryption.KEYS: ",".join(keys)})


def rotate(home: Home, *, retire: bool) -> dict[str, Any]:
    """Keys from the environment are the operator's to add and retire. Those in the home folder are changed here."""
    managed = not os.environ.get(encryption.KEYS)
    if retire and not managed:
        raise Refusal(f"{encryption.KEYS} is set in the environment. Rotate, then remove the older keys there.")
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
        try:
            keys = [Fernet.generate_key().decode(), *encryption.keys()] if managed else encryption.keys()
            if managed:
                _save(home, keys)
            values = _reencrypt(keys)
            if retire:
                _reencrypt(keys)  # Again, for what was encrypted before the new key and committed after the first pass.
                _save(home, keys[:1])
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_LOCK])
    done = {"values": values, "added": managed, "retired": len(keys) - 1 if retire else 0}
    with transaction.atomic():
        recording.record(recording.DEPLOYMENT_LOG, events.KEYS_ROTATED, actor=recording.SYSTEM, data=done)
    return done
