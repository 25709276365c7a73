"""The guest's side of the relay."""

import os
from _json import encode_basestring_ascii, make_encoder, make_scanner
from types import SimpleNamespace
from typing import Any

_DESCRIPTOR = 1000


class HostError(Exception):
    """The host refused. Uncaught, it fails the call with the error code `reason_code`, if it has one."""

    def __init__(self, message: str, reason_code: str | None = None) -> None:
        super().__init__(message)
        self.reason_code = reason_code


def _unknown(value: object) -> None:
    raise TypeError(f"{type(value).__name__} can't be sent to the host")


# The `json` package itself can be loaded only once this works, and a program may have a json.py of its own.
_encode = make_encoder(None, _unknown, encode_basestring_ascii, None, ":", ",", False, False, False)
_options = {"strict": True, "object_hook": None, "object_pairs_hook": None, "parse_constant": float}
_scan = make_scanner(SimpleNamespace(parse_float=float, parse_int=int, **_options))  # type: ignore[arg-type]


def ask(*head: Any, body: bytes = b"") -> tuple[Any, bytes]:
    text = "".join(_encode(head, 0)).encode()
    reply = os.read(_DESCRIPTOR, os.write(_DESCRIPTOR, len(text).to_bytes(4, "little") + text + body))
    split = 4 + int.from_bytes(reply[:4], "little")
    answer = _scan(reply[4:split].decode(), 0)[0]
    if error := answer.get("error"):
        raise HostError(error["message"], error["code"])
    return answer["value"], reply[split:]
