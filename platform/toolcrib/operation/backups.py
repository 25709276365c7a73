"""One file that holds a deployment: its database and its keys.

The checkpoint store is left out on purpose. It is what shows that a database was rolled back.
"""

import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from django.conf import settings
from django.db import connection, transaction
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from foundation import envfiles
from foundation.errors import Conflict, Invalid, Refusal
from toolcrib.home import Home, write_private
from toolcrib.stack import backing, external, programs
from toolcrib.stack.configuration import KEYS, write_values

_DUMP, _KEYS, _CREDENTIALS = "database.dump", "keys.env", "credentials.json"
_MOST_TEXT_BYTES = 2**20
_CUT_OFF = (
    "The database was restored from a backup in which this call was still open. "
    "It may have run after that backup was made, so it is not run again."
)


def back_up(home: Home, target: Path) -> None:
    if target.exists():
        raise Conflict(f"{target} exists, and nothing is overwritten.")
    with (
        backing.servers_at_hand(home),
        _naming_files(),
        tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as work,
    ):
        external.as_owner(settings.MIGRATION_DATABASE_URL).close()
        dump, draft = Path(work, _DUMP), Path(work, "backup")
        _run("pg_dump", "--format=custom", "--no-acl", "--exclude-table-data=django_session", f"--file={dump}")
        keys = {name: value for name in KEYS if (value := settings.ENV.str(name, ""))}
        texts = {_KEYS: envfiles.as_lines(keys).encode()}
        if home.credentials.exists():
            texts[_CREDENTIALS] = home.credentials.read_bytes()
        draft.touch(0o600)
        dump.chmod(0o600)
        with draft.open("wb") as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                for name, data in texts.items():
                    entry = tarfile.TarInfo(name)
                    entry.size, entry.mode = len(data), 0o600
                    archive.addfile(entry, io.BytesIO(data))
                archive.add(dump, _DUMP)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(target)


def restore(home: Home, source: Path) -> int:
    """Returns how many open calls it ended. Until it has finished, nothing else will start in the home."""
    with _naming_files(), _opened(source) as archive, backing.sole_use_of(home):
        keys = envfiles.parse(_text(archive, _KEYS))
        resuming = home.restoring.exists()
        if not resuming and (home.keys.exists() or (home.postgres / "data").exists()):
            raise Conflict(f"{home.path} is in use, and nothing is overwritten. Restore into a new --home.")
        if resuming and not keys.items() <= (envfiles.read(home.keys) or keys).items():
            raise Conflict(f"{home.path} holds part of another deployment's backup. Restore into a new --home.")
        if not resuming and os.environ.get("DATABASE_URL"):
            external.require_empty()
        home.restoring.touch()
        write_values(home.keys, envfiles.read(home.keys) | keys)
        if _CREDENTIALS in archive.getnames():
            write_private(home.credentials, _text(archive, _CREDENTIALS))
        with backing.servers_only(home):
            _load(archive, home)
            ended = _settle()
        home.restoring.unlink()
    return ended


def _load(archive: tarfile.TarFile, home: Home) -> None:
    with psycopg.connect(settings.MIGRATION_DATABASE_URL) as owner:
        if owner.execute("SELECT WHERE to_regclass('django_migrations') IS NOT NULL").fetchall():
            return  # An interrupted attempt got this far.
    with tempfile.NamedTemporaryFile(dir=home.path) as dump:
        shutil.copyfileobj(archive.extractfile(_DUMP) or io.BytesIO(), dump)
        dump.flush()
        _run("pg_restore", "--single-transaction", "--no-owner", "--no-acl", dump.name)


def _settle() -> int:
    """Migrate, and end the calls that had not started: the lost part of history may have run them."""
    from runtime.approvals.models import RequestStatus
    from runtime.approvals.services import requests
    from runtime.calls import finishing
    from runtime.calls.models import Call
    from runtime.calls.states import WAITING_ON_PEOPLE, Status
    from toolcrib.stack import first_run
    from workspaces.actors import SYSTEM

    first_run.set_up(force=True)
    waiting = Call.objects.filter(status__in=[Status.QUEUED, *WAITING_ON_PEOPLE])
    call_ids = list(waiting.order_by("-pk").values_list("pk", flat=True))
    for call_id in call_ids:
        with transaction.atomic():
            if call := finishing.locked(waiting.filter(pk=call_id)):
                status = Status.CANCELLED if call.status == Status.QUEUED else Status.OUTCOME_UNKNOWN
                finishing.end(call, finishing.Ending.failure(status, "restored", _CUT_OFF))
                if call.request:
                    requests.close(call.request, RequestStatus.CANCELLED, actor=SYSTEM)
    return len(call_ids)


@contextmanager
def _naming_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"{error.filename or 'A file'} can't be used: {error.strerror}.") from None


@contextmanager
def _opened(source: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(source) as archive:
            if not {_DUMP, _KEYS} <= {entry.name for entry in archive if entry.isfile()}:
                raise Invalid(f"{source} is not a backup: it lacks {_DUMP} or {_KEYS}.")
            yield archive
    except (tarfile.TarError, EOFError, UnicodeDecodeError):
        raise Invalid(f"{source} is not a whole backup. It may have been cut short.") from None


def _text(archive: tarfile.TarFile, name: str) -> str:
    return (archive.extractfile(name) or io.BytesIO()).read(_MOST_TEXT_BYTES).decode("utf-8-sig")


def _path_of(program: str) -> str:
    """The operator's own, unless it is older than the server: such a one refuses to work with it."""
    if path := shutil.which(program):
        said = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout
        with connection.cursor():
            needed = connection.connection.info.server_version // 10_000
        if (major := re.search(r"\d+", said)) and int(major[0]) >= needed:
            return path
    return str(programs.installed() / program)


def _run(program: str, *options: str) -> None:
    """The password goes by the environment, where other accounts can't read it."""
    address = {name: str(value) for name, value in conninfo_to_dict(settings.MIGRATION_DATABASE_URL).items()}
    environment = os.environ | ({"PGPASSWORD": address.pop("password")} if "password" in address else {})
    command = [_path_of(program), "--no-password", f"--dbname={make_conninfo('', **address)}", *options]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Refusal(f"{program} failed: {done.stderr.strip()}")
