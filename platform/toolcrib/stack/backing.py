"""A home folder's database and broker, for `toolcrib up` and for the commands that need them without it."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO
from urllib.parse import urlsplit

from foundation import envfiles
from foundation.errors import Refusal
from toolcrib import servers
from toolcrib.home import Home
from toolcrib.stack import programs, valkey
from toolcrib.stack.configuration import APPLICATION, Layout, lay_out
from toolcrib.stack.postgres import Postgres
from toolcrib.stack.supervisor import Service, Supervisor


class AlreadyRunning(Refusal):
    pass


@contextmanager
def servers_only(home: Home) -> Iterator[None]:
    """Django, the database and the broker, for a command that has the sole use of the home."""
    supervisor = Supervisor()
    try:
        port = urlsplit(envfiles.read(home.services).get("TOOLCRIB_PUBLIC_URL", "")).port or 8400
        with starting(supervisor, lay_out(home), port):
            servers.set_up_django()
        yield
    finally:
        servers.disconnect()
        supervisor.stop()


@contextmanager
def servers_at_hand(home: Home) -> Iterator[None]:
    """Django, set up. If the home has a database of its own and is stopped, that runs for the while."""
    with ExitStack() as running:
        is_private = not os.environ.get("DATABASE_URL") and (home.postgres / "data").exists()
        if is_private and envfiles.read(home.services).get("DATABASE_URL") == lay_out(home).database_url(APPLICATION):
            with suppress(AlreadyRunning):
                running.enter_context(sole_use_of(home))
                running.enter_context(servers_only(home))
        servers.set_up_django(checked=True)
        with servers.needing_the_database():
            yield


def sole_use_of(home: Home) -> IO[str]:
    try:
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (home.path / "up.lock").open("a+")
    except OSError as error:
        raise Refusal(f"{home.path} can't be used as the home folder: {error.strerror}.") from None
    for _ in range(10):  # A process that was just killed needs a moment to let go.
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lock.truncate(0)
            print(os.getpid(), file=lock, end="", flush=True)
            return lock
        time.sleep(0.1)
    lock.seek(0)
    with lock:
        raise AlreadyRunning(
            f"Toolcrib is already running in {home.path} (process {lock.read()}). Stop it, or use another --home."
        )


@contextmanager
def starting(supervisor: Supervisor, layout: Layout, port: int) -> Iterator[None]:
    """Start whichever of the database and the broker the operator has not given. The body runs while they come up."""
    urls: dict[str, str] = {}
    if os.environ.get("DATABASE_URL") or os.environ.get("REDIS_URL"):
        from toolcrib.stack import external

        urls |= external.database_urls(layout) if os.environ.get("DATABASE_URL") else {}
        urls |= external.broker_urls() if os.environ.get("REDIS_URL") else {}
    if os.environ.get("MIGRATION_DATABASE_URL") and "DATABASE_URL" not in urls:
        raise Refusal("MIGRATION_DATABASE_URL is set without DATABASE_URL. Set both, or neither.")
    private: list[tuple[Service, Callable[[], bool]]] = []
    if "REDIS_URL" not in urls:
        private.append((valkey.service(layout, programs.installed()), lambda: valkey.listening(layout)))
    if "DATABASE_URL" not in urls:
        postgres = Postgres(layout, programs.installed())
        private.append((postgres.service(), postgres.provision))
    supervisor.start(*(service for service, _ in private))
    layout.save_services(port, **urls)
    for name in envfiles.read(layout.home.services).keys() - {"TOOLCRIB_PUBLIC_URL"}:
        os.environ.pop(name, None)  # The file's address may be a weaker role's.
    os.environ["TOOLCRIB_HOME"] = str(layout.home.path)
    yield
    for service, ready in private:
        service.wait_until(ready)
