"""Counters that bound what people who are not signed in can make the platform store."""

from django.core.cache import cache


def count(key: str, seconds: int) -> int:
    """Add one, and return how many there have been since the window of `seconds` began."""
    if cache.add(key, 1, seconds):
        return 1
    try:
        return int(cache.incr(key))
    except ValueError:  # The window ended in between.
        return 1
