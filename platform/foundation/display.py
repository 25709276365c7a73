"""Statuses, times, durations and counts, as every page writes them."""

from datetime import datetime

from django.utils.html import format_html

_TONES = {
    "good": ("succeeded", "approved", "answered", "allow"),
    "warn": ("pending", "pending_approval", "pending_user_input", "outcome_unknown", "ask"),
    "bad": ("failed", "rejected", "deny"),
    "info": ("queued", "running", "open"),
}
_WORDS = {"pending": "Waiting", "pending_approval": "Waiting for approval", "pending_user_input": "Waiting for input"}


def badge(status: str) -> str:
    """The status of a call or a request, or the mode of a grant."""
    tone = next((tone for tone, statuses in _TONES.items() if status in statuses), "")
    words = _WORDS.get(status) or status.replace("_", " ").capitalize()
    return format_html('<span class="tc-badge {}">{}</span>', tone, words)


def minute(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def moment(time: datetime | None) -> str:
    return format_html('<time datetime="{}">{}</time>', time.isoformat(), minute(time)) if time else ""


def duration(microseconds: float) -> str:
    return f"{microseconds / 1e3:,.1f} ms" if microseconds < 1e6 else f"{microseconds / 1e6:,.1f} s"


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"
