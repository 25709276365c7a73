"""A hard cap on memory and time.

It is a watchdog, because no limit of the kernel's suits every machine: each running call reserves gigabytes of address
space, and making a control group takes privileges.
"""

import signal
import threading
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

MOST_BYTES = 2**30
MOST_SECONDS = 120


def _family():
    """This process, and all that it has started: the stack, its helpers and any command."""
    own = psutil.Process()
    return [own, *own.children(recursive=True)]


def cpu_seconds():
    """Used so far by the processes that were started from here."""
    total = 0
    for process in _family()[1:]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def renew_web():
    """A web process keeps much of the memory that it has once used, which must not count against a later trial."""
    for process in _family()[1:]:
        with suppress(psutil.NoSuchProcess):
            if process.name() == "toolcrib web" and process.memory_info().rss > MOST_BYTES // 3:
                process.kill()
                process.wait(10)


@contextmanager
def capped(most_bytes=MOST_BYTES, most_seconds=MOST_SECONDS):
    """A process that passes the cap on memory is killed. That, or the end of the time, interrupts the test."""
    breaches, done, deadline = [], threading.Event(), time.monotonic() + most_seconds

    def watch():
        while not breaches and not done.wait(0.05):
            own, *others = _family()
            for process in (own, *others):
                with suppress(psutil.NoSuchProcess):
                    if (used := process.memory_info().rss) > most_bytes:
                        breaches.append(f"{process.name()} used {used >> 20} MiB, past the cap of {most_bytes >> 20}")
                        if process is not own:
                            process.kill()
            if time.monotonic() > deadline:
                breaches.append(f"it ran past the cap of {most_seconds} seconds")
        if breaches:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, lambda *_: pytest.fail(breaches[0]))
    watchdog = threading.Thread(target=watch)
    watchdog.start()
    try:
        yield
    finally:
        done.set()
        try:
            watchdog.join()
        finally:
            signal.signal(signal.SIGUSR1, previous)
