"""The three kinds of process: web, worker and beat."""

import errno
import gc
import os
import signal
import socket
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from foundation.errors import Refusal

WORKER_THREADS = 256


def set_up_django(*, checked: bool = False) -> None:
    import django
    from django.apps import apps
    from django.conf import settings

    os.environ["DJANGO_SETTINGS_MODULE"] = "toolcrib.settings"
    if checked:
        from toolcrib import preflight

        preflight.check()
    if not settings.TRACING:
        # redis-py imports this wherever it is installed, for metrics that we never switch on. None makes it absent.
        sys.modules.setdefault("opentelemetry.sdk", None)  # type: ignore[arg-type]
    if not apps.ready:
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


def import_shared() -> None:
    """What every kind of process needs. It starts no thread and opens no connection, so a fork can follow."""
    gc.disable()  # Imports leave almost no garbage, and looking for it is slow.
    set_up_django(checked=True)
    from toolcrib.celery import app

    app.loader.import_default_modules()
    gc.freeze()
    gc.enable()


def set_up() -> None:
    set_up_django(checked=True)
    from toolcrib.stack import first_run

    with needing_the_database():
        first_run.set_up()
    disconnect()


def web(host: str, port: int) -> None:
    check_port(host, port)
    gc.disable()
    set_up_django(checked=True)
    import asyncio

    from granian.constants import HTTPModes, Interfaces
    from granian.log import LogLevels
    from granian.server.embed.asyncio import Server

    from toolcrib import heap
    from toolcrib.asgi import application

    gc.enable()
    heap.keep_trimmed()

    async def serve() -> None:
        server = Server(
            application,
            address=host,
            port=port,
            interface=Interfaces.ASGI,
            http=HTTPModes.http1,
            websockets=False,
            backlog=4096,
            log_level=LogLevels.error,
            log_dictconfig={"handlers": {}, "loggers": {"_granian": {"propagate": True}}},
        )
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, server.stop)
        await server.serve()

    asyncio.run(serve())


def check_keys() -> None:
    """A worker with other keys than the rest would fail its share of the calls that need a secret."""
    set_up_django(checked=True)
    from django.db import Error

    from foundation import encryption
    from registry.models import Secret

    with suppress(Error):  # It may start before the database does.
        for latest in Secret.objects.order_by("-set_at").values_list("ciphertext", flat=True)[:1]:
            encryption.decrypt(latest)
    disconnect()


def _keep_title(when: Any) -> None:
    """Celery puts a title of its own on the process."""
    from setproctitle import getproctitle, setproctitle

    title = getproctitle()
    when.connect(lambda **_: setproctitle(title), weak=False)


def worker() -> None:
    import_shared()
    from celery import signals
    from celery.exceptions import SecurityWarning
    from django.conf import settings

    from runtime.sandbox import runner
    from runtime.sandbox.types import Kind
    from toolcrib import heap
    from toolcrib.celery import app

    tracer = None
    if settings.TRACING:
        from toolcrib import telemetry

        tracer = telemetry.start("worker")
    _keep_title(signals.worker_ready)
    runner.prepare([Kind.JAVASCRIPT])
    heap.keep_trimmed()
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
    if tracer:
        tracer.flush()


def beat() -> None:
    set_up_django(checked=True)
    from celery import signals

    from foundation import chores
    from toolcrib.celery import app

    _keep_title(signals.beat_init)
    chores.start_all()
    app.Beat(quiet=True).run()  # type: ignore[attr-defined,unused-ignore]
