"""Holding webhooks and notifications to the same addresses as tools.

Apprise has a client of its own for each service. An audit hook sees the very address that any of them connects to,
after every lookup and redirect.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from foundation.outbox import Undelivered
from runtime.sandbox import settings
from runtime.sandbox.net.addresses import permitted

_guarded = threading.local()


def _check(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "socket.connect" or (rule := getattr(_guarded, "rule", None)) is None:
        return
    try:
        if permitted(arguments[1][0], **rule):
            return
    except ValueError:
        pass  # Not an IP address.
    _guarded.refused = True
    raise PermissionError("this address is not allowed")


@cache
def _install() -> None:
    sys.addaudithook(_check)


@contextmanager
def guarded(workspace_slug: str, *, secure: bool) -> Iterator[None]:
    """Inside, this thread reaches only the operator's allowed networks and, if `secure`, public addresses."""
    _install()
    _guarded.rule, _guarded.refused = {"secure": secure, "allowed": settings.egress().networks(workspace_slug)}, False
    try:
        yield
    except Undelivered:
        if _guarded.refused:
            raise Undelivered("The address is private or not HTTPS, and TOOLCRIB_EGRESS_ALLOW lacks it.") from None
        raise
    finally:
        _guarded.rule = None
