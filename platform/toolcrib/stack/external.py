"""Using a database and a broker that the operator runs."""

import hashlib
import os
from contextlib import suppress
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import psycopg
import redis

from foundation.errors import Refusal
from toolcrib.stack.configuration import APPLICATION, Layout
from toolcrib.stack.postgres import create_role

OWNS_THE_LOG = """\
The role in DATABASE_URL owns the audit log's tables, or would, so the application could lift their protection.
1. As the database's administrator, run: CREATE ROLE toolcrib_application LOGIN PASSWORD 'a new password';
2. Put the address of the role that owns the tables in MIGRATION_DATABASE_URL, and the new role's in DATABASE_URL.
3. Run `toolcrib up` or `toolcrib setup`, which gives the new role what it needs."""


def database_urls(layout: Layout) -> dict[str, str]:
    """Given only DATABASE_URL, migrate with it, and run the application as a weaker role that it creates."""
    url = os.environ["DATABASE_URL"]
    if migration_url := os.environ.get("MIGRATION_DATABASE_URL"):
        connect("DATABASE_URL", url).close()
        connect("MIGRATION_DATABASE_URL", migration_url).close()
        return {"DATABASE_URL": url, "MIGRATION_DATABASE_URL": migration_url}
    password = layout.password(APPLICATION)
    role = f"toolcrib_{hashlib.sha256(password.encode()).hexdigest()[:12]}"
    with connect("DATABASE_URL", url) as connection, suppress(psycopg.Error):
        create_role(connection, role, password)
        weaker = _as_role(url, role, password)
        psycopg.connect(weaker, connect_timeout=10).close()
        return {"DATABASE_URL": weaker, "MIGRATION_DATABASE_URL": url}
    raise Refusal(OWNS_THE_LOG)


def _owners_variable() -> str:
    return "MIGRATION_DATABASE_URL" if os.environ.get("MIGRATION_DATABASE_URL") else "DATABASE_URL"


def as_owner(url: str) -> psycopg.Connection:
    """A connection that may create tables, as migrating, backing up and restoring need."""
    connection = connect(name := _owners_variable(), url)
    if not connection.execute("SELECT WHERE has_schema_privilege(current_schema(), 'CREATE')").fetchall():
        connection.close()
        raise Refusal(f"The role in {name} does not own the tables. Put the owner's address in MIGRATION_DATABASE_URL.")
    return connection


def require_empty() -> None:
    with as_owner(os.environ[name := _owners_variable()]) as connection:
        if connection.execute("SELECT FROM pg_tables WHERE schemaname = current_schema()").fetchall():
            raise Refusal(f"The database in {name} has tables, and nothing is overwritten. Give an empty one.")


def connect(name: str, url: str) -> psycopg.Connection:
    if urlsplit(url).scheme not in ("postgres", "postgresql"):
        raise Refusal(f"{name} must start with postgres://.")
    try:
        return psycopg.connect(url, autocommit=True, connect_timeout=10)
    except psycopg.OperationalError as error:
        raise Refusal(f"The database in {name} can't be reached: {error}") from None
    except psycopg.Error:
        raise Refusal(f"{name} is not a valid address. Percent-encode any special characters in it.") from None


def _as_role(url: str, role: str, password: str) -> str:
    parts = urlsplit(url)
    query = urlencode([pair for pair in parse_qsl(parts.query) if pair[0] not in ("user", "password")], quote_via=quote)
    netloc = f"{role}:{quote(password, safe='')}@{parts.netloc.rpartition('@')[2]}"
    return parts._replace(netloc=netloc, query=query).geturl()


def check_broker(url: str) -> None:
    try:
        redis.Redis.from_url(url, socket_connect_timeout=10).ping()
    except (redis.RedisError, ValueError) as error:
        raise Refusal(f"The broker in REDIS_URL can't be reached: {error}") from None


def broker_urls() -> dict[str, str]:
    check_broker(url := os.environ["REDIS_URL"])
    return {"REDIS_URL": url}
