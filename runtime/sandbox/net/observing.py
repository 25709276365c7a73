"""Letting the host program watch outbound requests, for its traces."""

from collections.abc import Callable
from contextlib import AbstractContextManager

Observer = Callable[[str, str, Callable[[], int | None]], AbstractContextManager[dict[str, bytes]]]
"""Given the method, the host and a way to ask for the status. It is open during the request, and gives headers."""

observer: Observer | None = None
