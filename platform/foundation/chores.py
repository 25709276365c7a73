"""Upkeep that must go on while the broker is down or the workers are busy. The beat process runs it.

An app declares its chores in a module named `chores`. Several beat processes may run the same chore at once.
"""

import logging
import threading
import time
from collections.abc import Callable

from django.utils.module_loading import autodiscover_modules

from foundation.database import borrowed
from foundation.errors import DatabaseDown

Work = Callable[[], object]

logger = logging.getLogger(__name__)
_chores: list[tuple[Work, float]] = []


def chore(*, every: float) -> Callable[[Work], Work]:
    """Run the function at start, and again `every` so many seconds after each run."""

    def register(work: Work) -> Work:
        _chores.append((work, every))
        return work

    return register


def repeat(work: Work, every: float) -> None:
    """Keep running `work` on a thread of its own, whatever it raises."""

    def loop() -> None:
        while True:
            try:
                with borrowed():
                    work()
            except DatabaseDown:
                logger.warning("%s is waiting for the database", work.__name__)
            except Exception:
                logger.exception("%s failed", work.__name__)
            time.sleep(every)

    threading.Thread(target=loop, name=work.__name__, daemon=True).start()


def start_all() -> None:
    autodiscover_modules("chores")
    for work, every in _chores:
        repeat(work, every)
