"""HTTP/1.1 over pooled, non-blocking connections to addresses that the caller has already checked.

Each step is a generator that yields whenever it would block, so the thread that runs a guest can drive all of the
guest's requests at once and still keep to its deadline. llhttp parses the replies.
"""

import base64
import errno
import os
import select
import socket
import ssl
import threading
import zlib
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import lru_cache
from select import POLLIN, POLLOUT
from time import monotonic
from typing import NamedTuple

import httptools

from runtime.sandbox.net import addresses
from runtime.sandbox.net.addresses import Wait
from runtime.sandbox.settings import Proxy

MOST_HEADER_BYTES = 64 * 1024

_IDLE_CONNECTIONS = 128
_IDLE_SECONDS = 30
_CHUNK = 64 * 1024


class Route(NamedTuple):
    """All that decides where a connection leads. Workspaces never share one: a server may tie a login to it."""

    workspace: str
    address: str
    port: int
    tls_name: str | None
    ca_bundle: str | None
    proxy: Proxy | None


class Stale(OSError):
    """The server closed the connection without a byte of reply."""


class Reply:
    """Collects a response. `count` is told of every byte that is kept, and raises to refuse more."""

    def __init__(self, count: Callable[[int], None], *, bodiless: bool = False) -> None:
        self.status = 0
        self.reason = b""
        self.headers: list[tuple[bytes, bytes]] = []
        self.body = bytearray()
        self.complete = self.reusable = False
        self._count = count
        self._bodiless = bodiless
        self._inflater: zlib._Decompress | None = None
        self._compressed = False
        self._overhead = 0
        self._parser = httptools.HttpResponseParser(self)

    def header(self, name: bytes) -> bytes | None:
        for key, value in self.headers:
            if key == name:
                return value
        return None

    def feed(self, data: bytes) -> None:
        self._overhead += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserCallbackError as error:
            raise error.__context__ or error from None
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.reusable = False
            if not self.complete:
                raise OSError(f"the reply is not valid HTTP ({error})") from None
        if self._overhead > MOST_HEADER_BYTES:
            raise OSError(f"the reply has more than {MOST_HEADER_BYTES // 1024} KiB of headers")

    def end(self) -> None:
        """The server closed the connection, which ends a body of unstated length."""
        if not self.status and not self._overhead:
            raise Stale("the server closed the connection without a reply")
        if not self.status or self.header(b"content-length") or self.header(b"transfer-encoding"):
            raise OSError("the server closed the connection before the end of its reply")
        self.on_message_complete()
        self.reusable = False

    def close(self) -> None:
        del self._parser, self._count  # they refer back to this reply

    def on_message_begin(self) -> None:
        if self.complete:
            raise OSError("the server sent more than one reply")
        self.reason, self.headers = b"", []

    def on_status(self, text: bytes) -> None:
        self.reason += text

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value.strip()))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status
            self._compressed = (self.header(b"content-encoding") or b"").lower() in (b"gzip", b"x-gzip", b"deflate")
            self.complete = self._bodiless

    def on_body(self, data: bytes) -> None:
        self._overhead = 0
        if self._compressed:
            self._inflate(data)
        else:
            self._count(len(data))
            self.body += data

    def on_message_complete(self) -> None:
        if self.status:
            if self._inflater and not self._inflater.eof:
                raise OSError("the compressed reply is cut short")
            self.complete, self.reusable = True, self._parser.should_keep_alive()

    def _inflate(self, data: bytes) -> None:
        while data or (self._inflater and not self._inflater.eof):
            if self._inflater is None or self._inflater.eof:
                self._inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)  # a gzip or a zlib header
            try:
                piece = self._inflater.decompress(data, 2**20)
            except zlib.error as error:
                raise OSError(f"the compressed reply is damaged ({error})") from None
            data = self._inflater.unused_data if self._inflater.eof else self._inflater.unconsumed_tail
            if not piece and not data:
                return
            self._count(len(piece))
            self.body += piece


def exchange(connection: socket.socket, request: bytes, reply: Reply) -> Generator[Wait, None, None]:
    try:
        unsent = memoryview(request)
        while unsent:
            try:
                unsent = unsent[connection.send(unsent[: 4 * _CHUNK]) :]
            except (BlockingIOError, ssl.SSLWantWriteError):
                yield connection, POLLOUT
            except ssl.SSLWantReadError:
                yield connection, POLLIN
            except (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                break  # a server may answer, and close, before it has read everything
        while not reply.complete:
            yield connection, POLLIN
            try:
                data = connection.recv(_CHUNK)  # more than a TLS record, so nothing stays unseen in OpenSSL
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                continue
            except ConnectionResetError:
                if reply.status:
                    raise
                data = b""
            if data:
                reply.feed(data)
            else:
                reply.end()
    finally:
        reply.close()


def obtain(routes: list[Route]) -> Generator[Wait, None, tuple[Route, socket.socket, bool]]:
    """A connection by one of the routes, and whether it was used before."""
    for route in routes:
        if connection := _reuse(route):
            return route, connection, True
    # IPv4 first: where IPv6 is broken, it tends to hang instead of failing.
    *others, last = sorted(routes, key=lambda route: ":" in route.address)
    for route in others:
        with suppress(OSError):
            return route, (yield from _connect(route)), False
    return last, (yield from _connect(last)), False


def _connect(route: Route) -> Generator[Wait, None, socket.socket]:
    address, port = route.address, route.port
    if route.proxy:
        found = yield from addresses.resolve(route.proxy.host, route.workspace)
        address, port = min(found, key=lambda text: ":" in text), route.proxy.port
    connection = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if (code := connection.connect_ex((address, port))) == errno.EINPROGRESS:
            yield connection, POLLOUT
            code = connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if code:
            raise OSError(code, os.strerror(code))
        if route.proxy:
            yield from _tunnel(connection, route, route.proxy)
        if route.tls_name:
            connection = tls_context(route.ca_bundle).wrap_socket(
                connection, server_hostname=route.tls_name, do_handshake_on_connect=False
            )
            yield from _handshake(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def _tunnel(connection: socket.socket, route: Route, proxy: Proxy) -> Generator[Wait, None, None]:
    """Asks for the address, not the name, which the proxy could resolve to somewhere that we never checked."""
    target = f"[{route.address}]:{route.port}" if ":" in route.address else f"{route.address}:{route.port}"
    request = f"CONNECT {target} HTTP/1.1\r\nhost: {target}\r\n"
    if proxy.credentials:
        request += f"proxy-authorization: Basic {base64.b64encode(proxy.credentials.encode()).decode()}\r\n"
    reply = Reply(lambda _: None, bodiless=True)
    yield from exchange(connection, f"{request}\r\n".encode(), reply)
    if reply.status >= 300:
        raise OSError(f"the outbound proxy answered {reply.status}")


def _handshake(connection: ssl.SSLSocket) -> Generator[Wait, None, None]:
    while True:
        try:
            return connection.do_handshake()
        except ssl.SSLWantReadError:
            yield connection, POLLIN
        except ssl.SSLWantWriteError:
            yield connection, POLLOUT


@lru_cache(maxsize=2)
def tls_context(ca_bundle: str | None) -> ssl.SSLContext:
    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    if ca_bundle:
        context.load_verify_locations(ca_bundle)
    context.set_alpn_protocols(["http/1.1"])
    return context


_idle: list[tuple[Route, socket.socket, float]] = []
_idle_lock = threading.Lock()


def _reuse(route: Route) -> socket.socket | None:
    while True:
        with _idle_lock:
            index = next((index for index in range(len(_idle) - 1, -1, -1) if _idle[index][0] == route), None)
            if index is None:
                return None
            _, connection, expiry = _idle.pop(index)
        poll = select.poll()
        poll.register(connection, POLLIN)
        if monotonic() < expiry and not poll.poll(0):  # readable means closed, or out of step
            return connection
        connection.close()


def keep(route: Route, connection: socket.socket) -> None:
    now = monotonic()
    with _idle_lock:
        _idle.append((route, connection, now + _IDLE_SECONDS))
        while len(_idle) > _IDLE_CONNECTIONS or _idle[0][2] < now:
            _idle.pop(0)[1].close()
