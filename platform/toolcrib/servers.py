"""The three kinds of process: web, worker and beat."""

import gc
import os
import socket
import warnings
from typing import Any

WORKER_THREADS = 256


def set_up_django() -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "toolcrib.settings"
    django.setup()


def web(host: str, port: int) -> None:
    from granian import Granian
    from granian.constants import HTTPModes, Interfaces
    from granian.log import LogLevels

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
    from toolcrib.asgi import application

    return application


def worker() -> None:
    set_up_django()
    from celery.exceptions import SecurityWarning

    from runtime.sandbox import runner
    from runtime.sandbox.types import Kind
    from toolcrib.celery import app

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
    set_up_django()
    from foundation import chores
    from toolcrib.celery import app

    chores.start_all()
    app.Beat(quiet=True).run()  # type: ignore[attr-defined,unused-ignore]
