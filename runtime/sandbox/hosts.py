"""The entries of `network.hosts`: `host`, `host:port` or `*.example.com`. Without a port, the scheme's own is meant."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import ada_url

DEFAULT_PORTS = {"https:": 443, "http:": 80}

_ENTRY = re.compile(r"(\*\.)?(\[[0-9A-Fa-f:.]+\]|[^\s/\\:@?#*%\[\]]+)(?::([0-9]{1,5}))?")
_NAME = re.compile(r"\[.+\]|[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_LITERAL = re.compile(r"""["'`](https?://[^\s/\\?#"'`$]{1,300})(?<![-.:])(?=[/?#"'`]|\$\{)""", re.IGNORECASE)


class Host(NamedTuple):
    name: str
    port: int | None = None
    wildcard: bool = False

    def __str__(self) -> str:
        return ("*." if self.wildcard else "") + self.name + (f":{self.port}" if self.port else "")

    def has_name(self, name: str) -> bool:
        return name.endswith("." + self.name) if self.wildcard else name == self.name


@lru_cache(maxsize=4096)
def parse(entry: str) -> Host:
    """`str()` of the result is the entry's one canonical spelling. Raises `ValueError`, with a message for authors."""
    if not (found := _ENTRY.fullmatch(entry.strip())):
        raise ValueError(
            f'"{entry}" is not a host: write "api.example.com", "api.example.com:8443" or "*.example.com", '
            "with no scheme or path"
        )
    wildcard, name, port = found.groups()
    try:
        name = ada_url.URL(f"https://{name}/").hostname.removesuffix(".")
    except ValueError:
        name = ""
    if len(name) > 253 or not _NAME.fullmatch(name):
        raise ValueError(f'"{entry}" is not a valid host name or address')
    if port and not 0 < int(port) < 65536:
        raise ValueError(f'"{entry}" has a port outside 1 to 65535')
    if wildcard and ("." not in name or name.rpartition(".")[2].isdigit()):
        raise ValueError(f'"{entry}" is too wide: a wildcard needs a domain, as in "*.example.com"')
    return Host(name, int(port) if port else None, bool(wildcard))


def matches(entries: Iterable[str], name: str, port: int | None = None) -> bool:
    """May a request go to this host? `name` is as a URL parser gives it; `port` is None for the scheme's own."""
    name = name.removesuffix(".")
    return any(host.port == port and host.has_name(name) for host in map(parse, entries))


def covers(granted: Iterable[str], entry: str) -> bool:
    """Is everything that `entry` lets a tool reach already open under `granted`?"""
    wanted = parse(entry)
    return any(
        (host.port == wanted.port or (host.port is None and wanted.port in DEFAULT_PORTS.values()))
        and host.has_name(("*." if wanted.wildcard else "") + wanted.name)
        for host in map(parse, granted)
    )


def of_url(value: str) -> str | None:
    """The entry that lets a tool reach an HTTP(S) URL, such as a secret's value. None for any other text."""
    if not value.lstrip()[:8].lower().startswith(("https://", "http://")):
        return None
    try:
        host = parse(ada_url.URL(value).host)
    except ValueError:
        return None
    return None if host.wildcard else str(host)


def in_source(source: str) -> tuple[str, ...]:
    """The entries for the URLs that start string literals in `source`, sorted."""
    return tuple(sorted({entry for url in set(_LITERAL.findall(source)) if (entry := of_url(url))}))
