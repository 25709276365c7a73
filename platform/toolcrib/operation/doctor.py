"""Examining a deployment from one of its machines. Nothing is changed."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from audit import selectors as audit
from foundation import encryption
from foundation.errors import Refusal
from runtime.calls import readiness
from toolcrib import preflight
from toolcrib.client import Client
from toolcrib.home import Home
from toolcrib.stack import external
from toolcrib.stack.first_run import application_owns_the_log
from workspaces import credentials

_LOW_DISK = 2**30
_SLOW_SEALING = 30
_CLOCK_SECONDS = 5


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warning", "problem"]
    text: str


def _judged(is_well: object, well: str, ill: str, verdict: Literal["warning", "problem"] = "problem") -> Finding:
    return Finding("ok", well) if is_well else Finding(verdict, ill)


def examine() -> Iterator[Finding]:
    yield from _settings()
    yield from _home(Home(settings.HOME_DIR))
    yield from _attempt("The broker", "REDIS_URL", _broker)
    yield from _attempt("The database", "DATABASE_URL", _database)


def _attempt(what: str, variable: str, examination: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from examination()
    except (Error, Refusal) as error:
        hint = "" if os.environ.get(variable) else " Is `toolcrib up` running?"
        yield Finding("problem", f"{what} can't be used.{hint} ({' '.join(str(error).split())})")


def _settings() -> Iterator[Finding]:
    try:
        preflight.check()
        yield Finding("ok", "The keys and the sandbox's settings are well formed.")
    except Refusal as refusal:
        yield Finding("problem", refusal.message)
    url = urlsplit(settings.PUBLIC_URL)
    if url.scheme == "https":
        found = checks.run_checks(tags=[checks.Tags.security], include_deployment_checks=True)
        yield _judged(not found, "Django's deployment checks pass.", " ".join(each.msg for each in found), "warning")
    elif url.hostname not in ("127.0.0.1", "localhost", "::1"):
        yield Finding("problem", "TOOLCRIB_PUBLIC_URL is plain HTTP, so tokens cross the network unprotected.")


def _home(home: Home) -> Iterator[Finding]:
    if not home.path.exists():
        return
    private = (home.keys, home.services, home.credentials)
    exposed = [str(path) for path in private if path.exists() and path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)]
    yield _judged(not exposed, "Only their owner can read the keys.", f"Run chmod 600 on {', '.join(exposed)}.")
    free = shutil.disk_usage(home.path).free
    text = f"{free / 2**30:.1f} GiB are free in {home.path}."
    yield _judged(free > _LOW_DISK, text, f"Only {text}", "warning")


def _broker() -> Iterator[Finding]:
    external.check_broker(settings.REDIS_URL)
    yield Finding("ok", "The broker answers.")
    yield _judged(readiness.worker_reported(), "A worker is running.", "No worker is running.")


def _database() -> Iterator[Finding]:
    external.connect("DATABASE_URL", settings.DATABASE_URL).close()  # The pool would not say why it can't.
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('server_version'), current_setting('fsync'), clock_timestamp()")
        version, fsync, now = cursor.fetchone()
    skew = abs((timezone.now() - now).total_seconds())
    yield _judged(fsync == "on", f"PostgreSQL {version} answers.", "PostgreSQL has fsync off: a crash can corrupt it.")
    yield _judged(skew < _CLOCK_SECONDS, "Its clock agrees with this one.", f"Its clock is {skew:.0f} s from this one.")
    executor = MigrationExecutor(connection)
    if pending := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        yield Finding("problem", f"{len(pending)} migrations are not applied. Run `toolcrib setup`.")
        return
    yield Finding("ok", "Every migration is applied.")
    yield _judged(not application_owns_the_log(), "The application can't alter the log.", external.OWNS_THE_LOG)
    yield from _secrets()
    lag = audit.sealing_lag()
    slow = f"An event has waited {lag:.0f} s to be sealed. Is `toolcrib beat` running?"
    yield _judged(lag < _SLOW_SEALING, "The log is being sealed.", slow)
    alarms = audit.alarms().count()
    yield _judged(
        not alarms,
        "No log has an alarm.",
        f"Logs with an alarm: {alarms}. Run `toolcrib audit check` or, after a restore, `toolcrib audit resume`.",
    )
    if failing := audit.failing_schedules().count():
        yield Finding("warning", f"{failing} export schedules are failing.")
    yield from _saved_token(Home(settings.HOME_DIR))


def _secrets() -> Iterator[Finding]:
    """Tries the oldest and the newest value of each encrypted column."""
    if not settings.ENV.str(encryption.KEYS, ""):
        return
    try:
        for rows, name in encryption.columns():
            values = rows.order_by("pk").values_list(name, flat=True)
            for value in filter(None, (values.first(), values.last())):
                encryption.decrypt(value)
    except (encryption.WrongKeys, ValueError):
        yield Finding("problem", encryption.WrongKeys().message)
    else:
        yield Finding("ok", "The keys read the stored secrets.")


def _saved_token(home: Home) -> Iterator[Finding]:
    if not home.credentials.exists():
        return
    renew = "Run `toolcrib credentials`."
    try:
        expiry = credentials.valid_token(Client.saved(home).token).expires_at
    except Refusal:
        yield Finding("warning", f"The token in {home.credentials} no longer works. {renew}")
        return
    text = f"The token in {home.credentials.name} lasts until {expiry:%Y-%m-%d}."
    yield _judged(expiry > timezone.now() + timedelta(days=30), text, f"{text} {renew}", "warning")
