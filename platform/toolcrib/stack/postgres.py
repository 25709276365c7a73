"""The private PostgreSQL server. It listens only on a socket in the home folder, and asks for passwords."""

import os
import pwd
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg
from psycopg import sql

from foundation.errors import Refusal
from toolcrib.stack.configuration import ADMINISTRATOR, APPLICATION, DATABASE, OWNER, Layout
from toolcrib.stack.supervisor import Service

ACCOUNT = "toolcrib"
"""The system account that root runs the server as, since PostgreSQL refuses root."""

_SETTINGS = {
    "listen_addresses": "",
    "port": "5432",
    "max_connections": "200",
    "max_wal_size": "2GB",
    "jit": "off",
    "default_toast_compression": "lz4",
    "log_checkpoints": "off",
}


def _account() -> pwd.struct_passwd:
    with suppress(KeyError):
        return pwd.getpwnam(ACCOUNT)
    useradd = shutil.which("useradd", path=f"{os.defpath}:/usr/sbin:/sbin") or "useradd"
    with suppress(OSError):
        subprocess.run([useradd, "--system", "--no-create-home", "--shell", "/bin/false", ACCOUNT], check=False)
    try:
        return pwd.getpwnam(ACCOUNT)
    except KeyError:
        raise Refusal(
            f'PostgreSQL will not run as root. Create an account named "{ACCOUNT}", or be another user.'
        ) from None


class Postgres:
    def __init__(self, layout: Layout, programs: Path) -> None:
        self._layout = layout
        self._programs = programs
        self._folder = layout.short.postgres
        self._options: dict[str, Any] = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}, "process_group": 0}
        if os.geteuid() == 0:
            account = _account()
            os.chown(layout.home.postgres, account.pw_uid, account.pw_gid)
            # The account gets its folder as an open descriptor, so the folders above it can stay closed to it.
            descriptor = os.open(layout.home.postgres, os.O_RDONLY | os.O_DIRECTORY)
            self._folder = Path(f"/proc/self/fd/{descriptor}")
            self._options |= {
                "user": account.pw_uid,
                "group": account.pw_gid,
                "extra_groups": [],
                "pass_fds": [descriptor],
            }

    def service(self) -> Service:
        if not (self._layout.home.postgres / "data").exists():
            self._initialise()
        settings = {**_SETTINGS, "unix_socket_directories": self._folder}
        return Service(
            "PostgreSQL",
            [
                str(self._programs / "postgres"),
                "-D",
                str(self._folder / "data"),
                *(f"--{k}={v}" for k, v in settings.items()),
            ],
            self._options,
            log=self._layout.home.logs / "postgres.log",
            before_start=self._clear_stale_locks,
            stop_signal=signal.SIGINT,
            orphan_signal=signal.SIGQUIT,
        )

    def _initialise(self) -> None:
        """Under another name first, so that an interrupted attempt is never taken for a database."""
        folder = self._layout.home.postgres
        shutil.rmtree(folder / "unfinished", ignore_errors=True)
        password = folder / "first-password"
        password.write_text(self._layout.password(ADMINISTRATOR))
        password.chmod(0o644)
        command = [
            *(str(self._programs / "initdb"), "--pgdata", str(self._folder / "unfinished")),
            *("--username", ADMINISTRATOR, "--pwfile", str(self._folder / password.name), "--auth", "scram-sha-256"),
            *("--encoding", "UTF8", "--locale", "C", "--locale-provider", "builtin", "--builtin-locale", "C.UTF-8"),
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **self._options)
        password.unlink()
        if done.returncode:
            raise Refusal(f"The database could not be created: {done.stderr.strip()}")
        (folder / "unfinished").rename(folder / "data")

    def _clear_stale_locks(self) -> None:
        """A lock file may name a zombie, or an id that has been reused. PostgreSQL takes either for a live server."""
        folder = self._layout.home.postgres
        deadline = time.monotonic() + 30
        while self._in_use(folder / "data"):
            if time.monotonic() > deadline:
                raise Refusal(f"A PostgreSQL server is still running in {folder / 'data'}. Stop it first.")
            time.sleep(0.05)
        (folder / "data" / "postmaster.pid").unlink(missing_ok=True)
        (folder / ".s.PGSQL.5432.lock").unlink(missing_ok=True)

    @staticmethod
    def _in_use(data: Path) -> bool:
        """Every process of a server works in its data folder."""
        if not (data / "postmaster.pid").exists():
            return False
        return any(each.info == {"name": "postgres", "cwd": str(data)} for each in psutil.process_iter(["name", "cwd"]))

    def provision(self) -> bool:
        """Create the roles and the database if they are missing. False while the server is still starting."""
        try:
            connection = psycopg.connect(self._layout.database_url(ADMINISTRATOR, "postgres"), autocommit=True)
        except psycopg.OperationalError:
            return False
        with connection:
            for role in (OWNER, APPLICATION):
                create_role(connection, role, self._layout.password(role))
            if not connection.execute("SELECT FROM pg_database WHERE datname = %s", [DATABASE]).fetchall():
                connection.execute(
                    sql.SQL("CREATE DATABASE {} OWNER {}").format(sql.Identifier(DATABASE), sql.Identifier(OWNER))
                )
        return True


def create_role(connection: psycopg.Connection[Any], role: str, password: str) -> None:
    if not connection.execute("SELECT FROM pg_roles WHERE rolname = %s", [role]).fetchall():
        verifier = connection.pgconn.encrypt_password(password.encode(), role.encode()).decode()
        connection.execute(sql.SQL("CREATE ROLE {} LOGIN PASSWORD {}").format(sql.Identifier(role), verifier))
