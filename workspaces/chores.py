"""Upkeep."""

from django.contrib.sessions.backends.db import SessionStore

from foundation.chores import chore


@chore(every=300)
def forget_expired_browser_sessions() -> None:
    SessionStore.clear_expired()
