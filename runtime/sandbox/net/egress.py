"""The requests of one run: where they may go, what they may carry, and the record of them."""

import re
import select
from collections import deque
from collections.abc import Generator
from contextlib import nullcontext
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

import ada_url

from runtime.sandbox import hosts, settings
from runtime.sandbox.errors import Refusal
from runtime.sandbox.meter import Meter
from runtime.sandbox.net import addresses, http, observing
from runtime.sandbox.net.addresses import Wait
from runtime.sandbox.types import SAFE_METHODS, ErrorCode, Exchange, Invocation
from runtime.sandbox.vault import Vault

MOST_AT_ONCE = 16
MOST_REDIRECTS = 10
MOST_BODIES = 4
"""A call's traffic is at most this many bodies of the largest size."""
MOST_URL_LENGTH = 32 * 1024

_TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]{1,256}")
_CONTROL = re.compile(rb"[\0-\x08\n-\x1f\x7f]")
# A guest that set these could address another site on the same server, hide a second request in its body, or ask for
# an encoding in which an echoed secret would go unseen.
_OURS = frozenset(
    [
        *("host", "content-length", "transfer-encoding", "connection", "keep-alive", "upgrade", "te", "trailer"),
        *("expect", "accept-encoding", "proxy-authorization", "proxy-connection"),
    ]
)
_UNWATCHED: nullcontext[dict[str, bytes]] = nullcontext({})
_CREDENTIALS = ("authorization", "cookie")
_DEFAULT_HEADERS = {"accept": b"*/*", "user-agent": b"Toolcrib"}


class Response(NamedTuple):
    status: int
    reason: str
    headers: list[tuple[str, str]]
    url: str
    redirected: bool
    body: bytes


@dataclass
class _Record:
    method: str
    host: str
    path: str
    status: int | None = None
    sent: int = 0
    received: int = 0
    refused: bool = False
    begun: bool = False


class _Url(NamedTuple):
    scheme: str
    host: str
    name: str
    port: int | None
    target: str

    def __str__(self) -> str:
        return f"{self.scheme}//{self.host}{self.target}"


Task = Generator[Wait, None, Response]
_CANONICAL_URL = re.compile(r"(https?:)//((\[.*?\]|[^/:@]+)(?::(\d+))?)(/[^#]*)")


def _denied(message: str) -> Refusal:
    return Refusal(message, ErrorCode.EGRESS_DENIED, "TypeError")


def _invalid(message: str) -> Refusal:
    return Refusal(message, name="TypeError")


def _parse(text: str, base: _Url | None = None) -> _Url:
    if len(text) > MOST_URL_LENGTH:
        raise _denied(f"The URL is longer than {MOST_URL_LENGTH:,} characters.")
    try:
        href = ada_url.join_url(str(base), text) if base else ada_url.normalize_url(text)
    except ValueError:
        raise _invalid(f'"{text}" is not a valid absolute URL.') from None
    if not href.startswith(("https:", "http:")):
        raise _denied(f"A tool can make only HTTPS requests, not {href.partition(':')[0]}: ones.")
    if "@" in href.split("/", 3)[2] or not (found := _CANONICAL_URL.match(href)):
        raise _denied("A URL can't hold a user name or password. Send an Authorization header instead.")
    scheme, host, name, port, target = found.groups()
    return _Url(scheme, host, name, int(port) if port else None, target)


class Egress:
    def __init__(self, invocation: Invocation, vault: Vault, meter: Meter) -> None:
        self._invocation = invocation
        self._vault = vault
        self._meter = meter
        self._settings = settings.egress()
        self._allowed = self._settings.networks(invocation.workspace_slug)
        self._records: list[_Record] = []
        self._queued: dict[int, Task] = {}
        self._active: dict[int, tuple[Task, Wait]] = {}
        self._finished: deque[tuple[int, Response | Refusal]] = deque()
        self._started = 0
        self._total = 0

    def start(self, key: int, method: str, url: str, headers: list[list[str]], body: bytes, redirect: str) -> None:
        """Begins a request. Its response, or why there is none, comes from `wait` under the same `key`."""
        self.cancel(key)
        self._started += 1
        self._check_count(self._started)
        if len(body) > self._settings.most_body_bytes:
            raise _denied(f"A request's body can be at most {self._settings.most_body_bytes:,} bytes.")
        if not _TOKEN.fullmatch(method) or method.upper() in ("CONNECT", "TRACE", "TRACK"):
            raise _invalid(f'"{method}" is not a method that a tool can use.')
        self._spend(len(body))
        self._queued[key] = self._fetch(method.upper(), url, self._headers(headers), body, redirect)
        self._admit()

    def cancel(self, key: int) -> None:
        self._queued.pop(key, None)
        if key in self._active:
            self._active.pop(key)[0].close()

    def wait(self, seconds: float) -> tuple[int, Response | Refusal] | None:
        """The next request to end, or None after `seconds`."""
        until = monotonic() + seconds
        self._admit()
        while not self._finished:
            poll, keys = select.poll(), {}
            for key, (_, (connection, event)) in self._active.items():
                keys[connection.fileno()] = key
                poll.register(connection, event)
            for descriptor, _ in poll.poll(self._meter.nap(until) * 1000):
                self._advance(keys[descriptor], self._active.pop(keys[descriptor])[0])
            self._admit()
            if monotonic() >= until:
                break
        return self._finished.popleft() if self._finished else None

    def close(self) -> None:
        self._queued.clear()
        for key in list(self._active):
            self.cancel(key)

    def exchanges(self) -> tuple[Exchange, ...]:
        redactor = self._vault.redactor
        return tuple(
            Exchange(
                record.method if record.method in SAFE_METHODS else redactor.text(record.method),
                redactor.text(record.host)[:300],
                redactor.path(record.path)[:1000],
                record.status,
                record.sent,
                record.received,
                record.refused,
                record.begun and record.status is None,
            )
            for record in self._records
        )

    def _admit(self) -> None:
        while self._queued and len(self._active) < MOST_AT_ONCE:
            key = next(iter(self._queued))
            self._advance(key, self._queued.pop(key))

    def _advance(self, key: int, task: Task) -> None:
        try:
            self._active[key] = task, next(task)
        except StopIteration as end:
            self._finished.append((key, end.value))
        except Refusal as refusal:
            self._finished.append((key, refusal.with_traceback(None)))

    def _check_count(self, requests: int) -> None:
        if requests > self._settings.most_requests:
            raise _denied(f"A call can make at most {self._settings.most_requests} requests.")

    def _spend(self, size: int) -> None:
        self._total += size
        if self._total > (most := MOST_BODIES * self._settings.most_body_bytes):
            raise _denied(f"A call can send and receive at most {most:,} bytes.")

    def _headers(self, given: list[list[str]]) -> list[tuple[str, bytes]]:
        headers, size = [], 0
        for name, text in given:
            if not _TOKEN.fullmatch(name):
                raise _invalid(f'"{name}" is not a valid header name.')
            try:
                value = text.encode("latin-1")
            except UnicodeEncodeError:
                value = text.encode()
            value = self._vault.unseal(value.strip())
            if _CONTROL.search(value):
                raise _invalid(f'The header "{name}" holds a line break or another control character.')
            if (size := size + len(name) + len(value) + 4) > http.MOST_HEADER_BYTES:
                raise _denied(f"A request's headers can be at most {http.MOST_HEADER_BYTES // 1024} KiB.")
            if name.lower() not in _OURS:
                headers.append((name.lower(), value))
        return headers

    def _fetch(self, method: str, text: str, headers: list[tuple[str, bytes]], body: bytes, redirect: str) -> Task:
        url = _parse(text)
        for hop in range(MOST_REDIRECTS + 1):
            reply = yield from self._recorded(method, url, headers, body)
            location = reply.header(b"location") if reply.status in (301, 302, 303, 307, 308) else None
            if location is None or redirect == "manual":
                scrub = self._vault.sealed.data
                fields = [
                    (scrub(name).decode("latin-1"), scrub(value).decode("latin-1")) for name, value in reply.headers
                ]
                reason, final = scrub(reply.reason).decode("latin-1"), scrub(str(url).encode()).decode()
                return Response(reply.status, reason, fields, final, hop > 0, scrub(bytes(reply.body)))
            if redirect == "error":
                raise _invalid(f"{url.host} answered with a redirect.")
            previous, url = url, _parse(location.decode(errors="replace"), url)
            if (reply.status == 303 and method != "HEAD") or (reply.status in (301, 302) and method == "POST"):
                method, body = "GET", b""
                headers = [(name, value) for name, value in headers if not name.startswith("content-")]
            if (url.scheme, url.host) != (previous.scheme, previous.host):
                holds_secret = self._vault.redactor.finds
                headers = [
                    (name, value) for name, value in headers if name not in _CREDENTIALS and not holds_secret(value)
                ]
            self._spend(len(body))
        raise _invalid(f"The request was redirected more than {MOST_REDIRECTS} times.")

    def _recorded(
        self, method: str, url: _Url, headers: list[tuple[str, bytes]], body: bytes
    ) -> Generator[Wait, None, http.Reply]:
        self._check_count(len(self._records) + 1)
        self._records.append(record := _Record(method, url.host, url.target.partition("?")[0]))
        try:
            watch, redact = observing.observer, self._vault.redactor.text
            with watch(redact(method), redact(url.name), lambda: record.status) if watch else _UNWATCHED as added:
                if added:
                    headers = [*headers, *(field for field in added.items() if field[0] not in dict(headers))]
                routes = yield from self._routes(url)
                return (yield from self._send(routes, _serialize(method, url, headers, body), len(body), record))
        except Refusal:
            record.refused = not record.begun
            raise
        except OSError as error:
            raise _invalid(f"The request to {url.host} failed: {error.strerror or error}.") from None

    def _routes(self, url: _Url) -> Generator[Wait, None, list[http.Route]]:
        """Undeclared names are never looked up, since a lookup alone can carry data out."""
        port, declared = url.port or hosts.DEFAULT_PORTS[url.scheme], self._invocation.hosts
        own_port = url.port is None or url.port in hosts.DEFAULT_PORTS.values()
        if not (hosts.matches(declared, url.name, port) or (own_port and hosts.matches(declared, url.name))):
            raise _denied(f"{url.host} is not among the hosts that this tool declares in network.hosts.")
        secure, operator = url.scheme == "https:", self._settings
        workspace = self._invocation.workspace_id
        found = (yield from addresses.resolve(url.name, workspace)) if secure or self._allowed else ()
        if secure:
            with self._meter.uncharged():  # the first request of a process loads the root certificates
                http.tls_context(operator.ca_bundle)
        tls_name = url.name.strip("[]").removesuffix(".") if secure else None
        routes = [
            http.Route(
                workspace,
                address,
                port,
                tls_name,
                operator.ca_bundle,
                None if not operator.proxy or addresses.within(address, operator.unproxied) else operator.proxy,
            )
            for address in found
            if addresses.permitted(address, secure=secure, allowed=self._allowed)
        ]
        if not routes:
            raise _denied(
                f"{url.host} is a private address, which the operator has not opened in TOOLCRIB_EGRESS_ALLOW."
                if secure
                else f"Plain HTTP to {url.host} is refused: it is only for networks in TOOLCRIB_EGRESS_ALLOW."
            )
        return routes

    def _send(
        self, routes: list[http.Route], request: bytes, size: int, record: _Record
    ) -> Generator[Wait, None, http.Reply]:
        def count(received: int) -> None:
            record.received += received
            if record.received > self._settings.most_body_bytes:
                raise _denied(
                    f"The response from {record.host} is larger than {self._settings.most_body_bytes:,} bytes."
                )
            self._spend(received)

        while True:
            route, connection, reused = yield from http.obtain(routes)
            reply = http.Reply(count, bodiless=record.method == "HEAD")
            record.sent, record.begun = size, True
            try:
                yield from http.exchange(connection, request, reply)
            except BaseException as error:
                connection.close()
                record.status = reply.status or None
                # The server may have acted on it, so a request that changes something is never sent twice.
                if isinstance(error, http.Stale) and reused and record.method in SAFE_METHODS:
                    continue
                raise
            record.status = reply.status
            if reply.reusable:
                http.keep(route, connection)
            else:
                connection.close()
            return reply


def _serialize(method: str, url: _Url, headers: list[tuple[str, bytes]], body: bytes) -> bytes:
    head = f"{method} {url.target} HTTP/1.1\r\nhost: {url.host}\r\naccept-encoding: gzip\r\n"
    if body or method in ("POST", "PUT", "PATCH"):
        head += f"content-length: {len(body)}\r\n"
    given = dict(headers)
    fields = [*(field for field in _DEFAULT_HEADERS.items() if field[0] not in given), *headers]
    return b"".join([head.encode(), *[b"%b: %b\r\n" % (name.encode(), value) for name, value in fields], b"\r\n", body])
