"""The operator's settings for the sandbox, read from the environment."""

import os
from dataclasses import astuple, dataclass, field, fields
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from urllib.parse import unquote, urlsplit

from runtime.sandbox.types import Kind, Limits

Network = IPv4Network | IPv6Network

_DEFAULT_CEILINGS = Limits(
    wall_ms=300_000, cpu_ms=60_000, memory_mb=512, output_bytes=16 * 2**20, scratch_bytes=256 * 2**20
)
MOST_MESSAGE_BYTES = 32 * 2**20
"""The most that passes between a guest and the host at once."""

_HIGHEST_CEILINGS = Limits(86_400_000, 86_400_000, 4096, MOST_MESSAGE_BYTES, 2**32)


class BadSetting(ValueError):
    pass


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int
    credentials: str | None = field(repr=False)


@dataclass(frozen=True, eq=False)
class Egress:
    allowed: tuple[tuple[str | None, Network], ...]
    """Private networks that tools may reach, each with the one workspace that it is open to, or None for all."""
    ca_bundle: str | None
    proxy: Proxy | None
    unproxied: tuple[Network, ...]
    most_requests: int
    most_body_bytes: int

    def networks(self, workspace_slug: str) -> tuple[Network, ...]:
        return tuple(network for slug, network in self.allowed if slug in (None, workspace_slug))


def egress() -> Egress:
    get = os.environ.get
    return _egress(
        get("TOOLCRIB_EGRESS_ALLOW", ""),
        get("TOOLCRIB_EGRESS_CA_BUNDLE", "").strip(),
        get("TOOLCRIB_EGRESS_PROXY", "").strip(),
        get("TOOLCRIB_EGRESS_NO_PROXY", ""),
        get("TOOLCRIB_MAX_REQUESTS", ""),
        get("TOOLCRIB_MAX_BODY_BYTES", ""),
    )


def ceilings() -> Limits:
    """The most that a manifest may ask for."""
    return _ceilings(*[os.environ.get(name, "") for name in _CEILING_NAMES])


def runtimes() -> frozenset[Kind]:
    """The runtimes that are switched on."""
    return _runtimes(os.environ.get("TOOLCRIB_RUNTIMES", ""))


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("TOOLCRIB_CACHE_DIR") or user_cache_path("toolcrib")).expanduser().absolute() / "sandbox"


def validate() -> None:
    """Raises `BadSetting` for the first bad value, so that a server can refuse to start."""
    egress()
    ceilings()
    runtimes()


_CEILING_NAMES = [f"TOOLCRIB_MAX_{limit.name.upper()}" for limit in fields(Limits)]


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _number(name: str, text: str, default: int, most: int) -> int:
    if not text.strip():
        return default
    if not (text.strip().isdecimal() and 0 < int(text) <= most):
        raise BadSetting(f'{name} must be a whole number from 1 to {most}, not "{text}".')
    return int(text)


def _network(name: str, text: str) -> Network:
    try:
        return ip_network(text.strip())
    except ValueError as error:
        raise BadSetting(f"{name}: {error}. Write networks like 10.0.0.0/8, separated by commas.") from None


def _allowance(item: str) -> tuple[str | None, Network]:
    slug, equals, network = item.rpartition("=")
    if equals and not slug.strip():
        raise BadSetting(f'TOOLCRIB_EGRESS_ALLOW: "{item}" names no workspace before "=".')
    return slug.strip().lower() or None, _network("TOOLCRIB_EGRESS_ALLOW", network)


def _proxy(url: str) -> Proxy:
    try:
        parts = urlsplit(url)
        if parts.scheme == "http" and parts.hostname:
            credentials = parts.username and f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            return Proxy(parts.hostname, parts.port or 80, credentials)
    except ValueError:
        pass
    raise BadSetting(
        "TOOLCRIB_EGRESS_PROXY must look like http://proxy.example.com:3128 or http://user:pass@host:port."
    )


@lru_cache(maxsize=4)
def _egress(allowed: str, ca_bundle: str, proxy: str, unproxied: str, requests: str, body_bytes: str) -> Egress:
    if ca_bundle:
        import ssl

        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(ca_bundle)
        except OSError as error:
            raise BadSetting(
                f"TOOLCRIB_EGRESS_CA_BUNDLE: can't read PEM certificates at {ca_bundle}: {error}"
            ) from None
    return Egress(
        allowed=tuple(map(_allowance, _items(allowed))),
        ca_bundle=ca_bundle or None,
        proxy=_proxy(proxy) if proxy else None,
        unproxied=tuple(_network("TOOLCRIB_EGRESS_NO_PROXY", item) for item in _items(unproxied)),
        most_requests=_number("TOOLCRIB_MAX_REQUESTS", requests, 200, 10_000),
        most_body_bytes=_number("TOOLCRIB_MAX_BODY_BYTES", body_bytes, 16 * 2**20, MOST_MESSAGE_BYTES),
    )


@lru_cache(maxsize=4)
def _ceilings(*texts: str) -> Limits:
    return Limits(*map(_number, _CEILING_NAMES, texts, astuple(_DEFAULT_CEILINGS), astuple(_HIGHEST_CEILINGS)))


@lru_cache(maxsize=4)
def _runtimes(text: str) -> frozenset[Kind]:
    try:
        return frozenset(map(Kind, _items(text.lower()) or Kind))
    except ValueError:
        raise BadSetting(f'TOOLCRIB_RUNTIMES must list some of {", ".join(Kind)}, not "{text}".') from None
