"""Using Django's pooled connection outside a request."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from django.db import InterfaceError, OperationalError, connection

from foundation.errors import DatabaseDown

P = ParamSpec("P")
T = TypeVar("T")

_threads = ThreadPoolExecutor(4, thread_name_prefix="database")


@contextmanager
def borrowed() -> Iterator[None]:
    """Give the connection back afterwards: a held one starves the pool, and stays dead after PostgreSQL restarts."""
    try:
        yield
    except (OperationalError, InterfaceError) as error:
        raise DatabaseDown from error
    finally:
        if not connection.in_atomic_block:
            connection.close()


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run ORM code from the event loop."""
    return await asyncio.wrap_future(_threads.submit(borrowed()(function), *args, **kwargs))


def persistently(step: Callable[[], T], *, patience: float = 600) -> T:
    """Repeat a step that is safe to repeat until the database is back, for at most `patience` seconds."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return step()
        except DatabaseDown:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.25)
