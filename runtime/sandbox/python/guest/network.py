"""Sends the requests of `urllib.request` through the relay. The host follows redirects, and checks each one."""

import io
import itertools
from typing import Any

from .relay import HostError, ask

_keys = itertools.count(1)


class Response(io.BytesIO):
    """What scripts use of `http.client.HTTPResponse`."""

    version = 11

    def __init__(self, body: bytes, status: int, reason: str, fields: list[list[str]], url: str, _: bool) -> None:
        from http.client import HTTPMessage

        super().__init__(body)
        self.status = self.code = status
        self.reason = self.msg = reason
        self.url = url
        self.headers = HTTPMessage()
        # The host has decompressed the body, and a script that saw these would try to do so again.
        unpacked = ["content-encoding", "gzip"] in fields
        for name, value in fields:
            if not (unpacked and name in ("content-encoding", "content-length")):
                self.headers.set_raw(name, value)

    def info(self) -> Any:
        return self.headers

    def geturl(self) -> str:
        return self.url

    def getcode(self) -> int:
        return self.status

    def getheader(self, name: str, default: str | None = None) -> str | None:
        return ", ".join(self.headers.get_all(name, [])) or default

    def getheaders(self) -> list[tuple[str, str]]:
        return self.headers.items()


def _body(data: Any) -> bytes:
    if data is None or isinstance(data, bytes | bytearray | memoryview):
        return bytes(data or b"")
    return bytes(data.read()) if hasattr(data, "read") else b"".join(data)


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _open(_handler: Any, request: Any) -> Response:
    headers = [(_text(name), _text(value)) for name, value in request.header_items()]
    timeout = request.timeout * 1000 if isinstance(request.timeout, int | float) else None
    key, method = next(_keys), request.get_method()
    try:
        ended, body = ask("fetch", key, method, request.full_url, headers, "follow", timeout, body=_body(request.data))
        if ended is None:
            ask("cancel", key)
            raise TimeoutError("timed out")
        if error := ended.get("error"):
            raise HostError(error["message"], error["code"])
    except HostError as refusal:
        from urllib.error import URLError

        raise URLError(str(refusal)) from refusal
    return Response(body, *ended["response"])


def adapt_urllib(module: Any) -> None:
    class HTTPSHandler(module.AbstractHTTPHandler):
        def __init__(self, debuglevel: int | None = None, context: Any = None, check_hostname: Any = None) -> None:
            super().__init__(debuglevel)

    module.HTTPSHandler = HTTPSHandler
    module.HTTPHandler.http_open = module.HTTPHandler.https_open = _open
    module.HTTPHandler.https_request = module.AbstractHTTPHandler.do_request_
    module.install_opener(module.build_opener())
