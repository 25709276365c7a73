"""A caller's list of tools, kept for as long as its workspace's revision and its grants' expiries allow."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar

from cachetools import LRUCache

from registry.grants.policy import Ruling
from registry.grants.selectors import callable_tools, held_by
from registry.implementations import Implementation
from workspaces import callers, credentials, revisions
from workspaces.callers import Caller

T = TypeVar("T")

_CACHED_TOOLS = 20_000


@dataclass(frozen=True)
class _Kept(Generic[T]):
    caller: Caller
    until: datetime
    size: int
    shown: T


class Offerings(Generic[T]):
    def __init__(self, show: Callable[[Caller, list[tuple[Implementation, Ruling]]], T]) -> None:
        """`show` puts the list in one interface's form."""
        self._show = show
        self._kept: LRUCache[tuple[str, str | None], _Kept[T]] = LRUCache(_CACHED_TOOLS, lambda kept: kept.size)
        self._lock = threading.Lock()

    def to(self, token: str, slug: str | None = None) -> T:
        key, now = (credentials.digest_of(token), slug), datetime.now(UTC)
        with self._lock:
            kept = self._kept.get(key)
        if kept is None or kept.until <= now or revisions.current(kept.caller.workspace_id) != kept.caller.revision:
            caller = callers.identify(token, slug)
            expiries = held_by(caller).filter(expires_at__gt=now).values_list("expires_at", flat=True)
            until = min(expiry for expiry in (caller.expires_at, *expiries) if expiry)
            tools = callable_tools(caller)
            kept = _Kept(caller, until, min(len(tools) + 10, _CACHED_TOOLS), self._show(caller, tools))
            with self._lock:
                self._kept[key] = kept
        return kept.shown
