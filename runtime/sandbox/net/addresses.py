"""Which IP addresses a tool may reach, and what a host's name resolves to."""

import socket
import threading
from collections import Counter
from collections.abc import Generator
from concurrent.futures import Future
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from select import POLLIN

from cachetools import TTLCache

from runtime.sandbox.settings import Network

Address = IPv4Address | IPv6Address
Wait = tuple[socket.socket, int]
"""What a request yields when it can't go on: a socket, and the poll event that it needs."""

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        "192.0.0.0/24",  # protocol assignments, which older Pythons count as global
        "192.88.99.0/24",  # 6to4 relays
        "168.63.129.16/32",  # Azure's host agent
        "2001::/23",  # protocol assignments, Teredo among them
        "2002::/16",  # 6to4, which wraps any IPv4 address
        "3fff::/20",  # documentation
    )
]

MOST_LOOKUPS = 64
"""Under way for one workspace. Each has a thread, so that one workspace's slow names hold up no other's."""

_under_way: Counter[str] = Counter()
_lookups: TTLCache[str, Future[tuple[str, ...]]] = TTLCache(maxsize=1024, ttl=30)
_lookups_lock = threading.Lock()


def _parse(text: str) -> Address:
    address = ip_address(text)
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def is_public(address: Address) -> bool:
    if address in _NAT64:
        return is_public(IPv4Address(int(address) & 0xFFFFFFFF))
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in network for network in _NOT_PUBLIC)


@lru_cache(maxsize=1024)
def within(text: str, networks: tuple[Network, ...]) -> bool:
    address = _parse(text)
    return any(address in network for network in networks)


@lru_cache(maxsize=1024)
def permitted(text: str, *, secure: bool, allowed: tuple[Network, ...]) -> bool:
    """Public addresses are open over HTTPS; the operator's `allowed` networks over HTTP too."""
    return within(text, allowed) or (secure and is_public(_parse(text)))


def resolve(name: str, workspace: str) -> Generator[Wait, None, tuple[str, ...]]:
    """`name` is as a URL parser gives it, so an address has its canonical spelling."""
    if name.startswith("[") or ":" in name or name.replace(".", "").isdigit():
        return (name.strip("[]"),)
    with _lookups_lock:
        lookup = _lookups.get(name)
        if lookup is None or (lookup.done() and lookup.exception()):
            if _under_way[workspace] >= MOST_LOOKUPS:
                raise OSError(f"too many names are being looked up: at most {MOST_LOOKUPS} can be at once")
            lookup = Future()
            threading.Thread(target=_answer, args=(lookup, name, workspace), name="sandbox-dns", daemon=True).start()
            _lookups[name] = lookup
            _under_way[workspace] += 1
    if not lookup.done():
        # The system's resolver blocks and can't be interrupted. Its thread wakes us by closing a socket.
        ours, theirs = socket.socketpair()
        lookup.add_done_callback(lambda _: theirs.close())
        with ours, theirs:
            yield ours, POLLIN
    return lookup.result()


def _answer(lookup: Future[tuple[str, ...]], name: str, workspace: str) -> None:
    try:
        lookup.set_result(_look_up(name))
    except Exception as error:
        lookup.set_exception(OSError(getattr(error, "strerror", None) or str(error)))
    finally:
        with _lookups_lock:
            _under_way[workspace] -= 1


def _look_up(name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(entry[4][0]) for entry in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)))
