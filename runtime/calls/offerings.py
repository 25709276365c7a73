"""A caller's list of tools, kept for as long as its workspace's revision and its grants' expiries allow."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar
from uuid import UUID

from cachetools import LRUCache

from registry.grants.policy import Ruling
from registry.grants.selectors import callable_tools, held_by
from registry.implementations import Implementation
from runtime.calls import standings
from workspaces import callers
from workspaces.callers import Caller

T = TypeVar("T")

_CACHED_TOOLS = 20_000


@dataclass(frozen=True)
class _Kept(Generic[T]):
    until: datetime
    size: int
    shown: T


class Offerings(Generic[T]):
    def __init__(self, show: Callable[[Caller, list[tuple[Implementation, Ruling]]], T]) -> None:
        """`show` puts the list in one interface's form."""
        self._show = show
        self._kept: LRUCache[tuple[UUID, UUID, int], _Kept[T]] = LRUCache(_CACHED_TOOLS, lambda kept: kept.size)
        self._lock = threading.Lock()

    def to(self, token: str, slug: str | None = None) -> T:
        caller, now = callers.identify(token, slug), datetime.now(UTC)
        # Sessions with no grants of their own share their agent's list.
        whose = caller.subject_id if standings.session_grants(caller) else caller.holder
        key = (whose, caller.person_id, caller.revision)
        with self._lock:
            kept = self._kept.get(key)
        if kept is None or kept.until <= now:
            expiries = held_by(caller).filter(expires_at__gt=now).values_list("expires_at", flat=True)
            until = min(filter(None, expiries), default=datetime.max.replace(tzinfo=UTC))
            tools = callable_tools(caller)
            kept = _Kept(until, min(len(tools) + 10, _CACHED_TOOLS), self._show(caller, tools))
            with self._lock:
                self._kept[key] = kept
        return kept.shown
