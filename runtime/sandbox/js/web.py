"""The host's half of the web APIs: URLs, text encodings and Web Crypto, each on a library."""

import codecs
import hashlib
import hmac
from functools import cached_property
from typing import Any

import ada_url

from runtime.sandbox.errors import Refusal
from runtime.sandbox.relay import Answer, Relay, operation

_URL_PARTS = ("href", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash")
_HASHES = {"SHA-1": "sha1", "SHA-256": "sha256", "SHA-384": "sha384", "SHA-512": "sha512"}
_ENCODINGS = {"utf-8": "utf-8", "utf-16le": "utf-16-le", "utf-16be": "utf-16-be", "windows-1252": "cp1252"}
_ENCODINGS |= {"shift_jis": "cp932", "euc-jp": "euc_jp", "euc-kr": "cp949", "gbk": "gb18030", "big5": "big5hkscs"}
_ENCODINGS |= {"gb18030": "gb18030", "koi8-r": "koi8_r", "iso-8859-2": "iso8859_2", "iso-8859-15": "iso8859_15"}
_ENCODINGS |= {f"windows-125{digit}": f"cp125{digit}" for digit in (0, 1, 3, 4, 5, 6, 7, 8)}


def _hash(name: str) -> str:
    if name not in _HASHES:
        raise Refusal(f'The hash "{name}" is not supported. Use one of {", ".join(_HASHES)}.', name="NotSupportedError")
    return _HASHES[name]


class WebRelay(Relay):
    @operation
    def url(self, _: bytes, text: str, base: str | None, part: str | None = None, value: str = "") -> Answer | None:
        """A URL's parts, after setting one of them if asked. There is no value for an invalid URL."""
        try:
            url = ada_url.URL(text if base is None else ada_url.join_url(base, text))
            if part in _URL_PARTS:
                setattr(url, part, value)
        except ValueError:
            return None
        return {name: getattr(url, name) for name in (*_URL_PARTS, "origin")}, b""

    @operation
    def decode(self, data: bytes, encoding: str, fatal: bool, final: bool) -> Answer:
        """The text as UTF-8, and the number of bytes at the end that belong to an unfinished character."""
        if encoding not in _ENCODINGS:
            raise Refusal(f'The encoding "{encoding}" is not supported.', name="RangeError")
        decoder = codecs.getincrementaldecoder(_ENCODINGS[encoding])("strict" if fatal else "replace")
        try:
            text = decoder.decode(data, final)
        except UnicodeDecodeError:
            raise Refusal(f"The data is not valid {encoding}.", name="TypeError") from None
        return len(decoder.getstate()[0]), text.encode()

    @operation
    def digest(self, data: bytes, algorithm: str) -> Answer:
        return None, hashlib.new(_hash(algorithm), data).digest()

    @operation
    def hmac(self, data: bytes, algorithm: str, key: str) -> Answer:
        return None, hmac.digest(bytes.fromhex(key), data, _hash(algorithm))

    @operation
    def import_key(self, data: bytes, key_format: str, algorithm: dict[str, Any], jwk: dict[str, Any] | None) -> Answer:
        return self._keys.add(data, key_format, algorithm, jwk), b""

    @operation
    def sign(self, data: bytes, key: int, algorithm: str) -> Answer:
        return None, self._keys.sign(key, _hash(algorithm), data)

    @operation
    def verify(self, data: bytes, key: int, algorithm: str, signature: str) -> Answer:
        return self._keys.verify(key, _hash(algorithm), data, bytes.fromhex(signature)), b""

    @cached_property
    def _keys(self) -> Any:
        from runtime.sandbox.js.keys import Keys  # It loads OpenSSL's bindings, which few tools need.

        return Keys()
