"""The three kinds of process: web, worker and beat."""

import errno
import gc
import os
import socket
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from foundation.errors import Refusal

WORKER_THREADS = 256


def set_up_django(*, checked: bool = False) -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "toolcrib.settings"
    if checked:
        from toolcrib import preflight

        preflight.check()
    django.setup()


@contextmanager
def needing_the_database() -> Iterator[None]:
    from django.db import OperationalError

    try:
        yield
    except OperationalError as error:
        raise Refusal(f"The database can't be reached. Check DATABASE_URL. ({error})") from None


def disconnect() -> None:
    from django.conf import settings

    if settings.configured:
        from django.db import connection

        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]


def check_port(host: str, port: int) -> None:
    """granian shares a port with whoever else asks to, so a second server would silently take half of the requests."""
    for _ in range(10):  # A process that was just killed needs a moment to let go.
        try:
            socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
            return
        except PermissionError:
            raise Refusal(f"You may not listen on port {port}. Choose another with --port.") from None
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise Refusal(f"{host} is not an address of this machine. Choose another with --host.") from None
            time.sleep(0.1)
    raise Refusal(f"Port {port} is already in use. Stop what listens there, or choose another with --port.")


def web(host: str, port: int) -> None:
    from granian import Granian
    from granian.constants import HTTPModes, Interfaces
    from granian.log import LogLevels

    check_port(host, port)
    server = Granian(
        "toolcrib.asgi:application",
        address=host,
        port=port,
        interface=Interfaces.ASGI,
        http=HTTPModes.http1,
        websockets=False,
        backlog=4096,
        log_level=LogLevels.error,
        workers_kill_timeout=50,
    )
    server.serve(target_loader=_load_application, wrap_loader=False)


def _load_application() -> Any:
    from toolcrib.stack.lifetime import end_with_parent

    end_with_parent()  # Left alone, granian's child would hold the port.
    try:
        set_up_django(checked=True)
    except Refusal as refusal:
        sys.exit(f"Error: {refusal.message}")
    from toolcrib.asgi import application

    return application


def worker() -> None:
    set_up_django(checked=True)
    from celery.exceptions import SecurityWarning
    from django.conf import settings

    from runtime.sandbox import runner
    from runtime.sandbox.types import Kind
    from toolcrib.celery import app

    if settings.TRACING:
        from toolcrib import telemetry

        telemetry.start("worker")
    runner.prepare([Kind.JAVASCRIPT])
    app.loader.import_default_modules()
    gc.freeze()
    # Celery's worry about root is over pickled messages and the code that tasks run. Ours are JSON, and run in Wasm.
    warnings.simplefilter("ignore", SecurityWarning)
    app.Worker(  # type: ignore[attr-defined,unused-ignore]
        hostname=f"{os.getpid()}@{socket.gethostname()}",
        pool_cls="threads",
        concurrency=WORKER_THREADS,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    ).start()


def beat() -> None:
    set_up_django(checked=True)
    from foundation import chores
    from toolcrib.celery import app

    chores.start_all()
    app.Beat(quiet=True).run()  # type: ignore[attr-defined,unused-ignore]
