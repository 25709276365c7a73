"""What a web process remembers of callers and their tools. Each entry holds for one revision of its workspace.

A session shares its agent's entries, so a new session or turn costs little more than reading its token.
"""

import threading
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from cachetools import LRUCache

from registry.grants.models import Grant
from registry.grants.selectors import held_by
from runtime.calls.authority import Standing, standing_of
from workspaces import callers, credentials
from workspaces.callers import Caller

_lock = threading.Lock()
_callers: LRUCache[tuple[str, str | None], Caller] = LRUCache(20_000)
_standings: LRUCache[tuple[UUID, int, str], Standing] = LRUCache(20_000)
_session_grants: LRUCache[tuple[UUID, int], tuple[Grant, ...]] = LRUCache(20_000)


def remembered(token: str, slug: str | None, spelling: str) -> Standing | None:
    """It reads nothing, and may be stale: whatever is written on its strength must be conditional on it."""
    with _lock:
        caller = _callers.get((credentials.digest_of(token), slug))
        if caller is None or caller.expires_at is None or caller.expires_at <= datetime.now(UTC):
            return None
        shared = _standings.get((caller.holder, caller.revision, spelling))
        own = _session_grants.get((caller.subject_id, caller.revision)) if caller.is_session else ()
    return None if shared is None or own is None else _joined(caller, shared, own)


def current(token: str, slug: str | None, spelling: str) -> Standing:
    caller = callers.identify(token, slug)
    _keep(_callers, (credentials.digest_of(token), slug), caller)
    key = (caller.holder, caller.revision, spelling)
    if (shared := _find(_standings, key)) is None:
        shared = standing_of(replace(caller, subject_id=caller.holder), spelling)
        if shared.tool:
            _keep(_standings, key, shared)
    return _joined(caller, shared, session_grants(caller))


def session_grants(caller: Caller) -> tuple[Grant, ...]:
    """Those that a session has beside its agent's. `caller` comes from `callers.identify`."""
    key = (caller.subject_id, caller.revision)
    if (grants := _find(_session_grants, key) if caller.is_session else ()) is None:
        _keep(_session_grants, key, grants := tuple(held_by(replace(caller, agent_id=None))))
    return grants


def _joined(caller: Caller, shared: Standing, own: tuple[Grant, ...]) -> Standing:
    on_this_tool = (grant for grant in own if shared.tool and grant.tool_id == shared.tool.tool_id)
    return Standing(caller, shared.tool, (*shared.grants, *on_this_tool), shared.budgets)


def _find(cache: LRUCache[Any, Any], key: object) -> Any:
    with _lock:
        return cache.get(key)


def _keep(cache: LRUCache[Any, Any], key: object, value: object) -> None:
    with _lock:
        cache[key] = value
