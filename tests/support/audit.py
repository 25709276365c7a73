"""Looking at a log as its reviewer does, and meddling with it as a database's administrator could."""

from contextlib import contextmanager
from zipfile import ZipFile

import psycopg
from click.testing import CliRunner
from django.db import transaction

from audit import sealing
from audit.access import Reader
from audit.catalogue import log as events
from audit.exports import requests
from toolcrib.cli import main
from toolcrib.stack.configuration import ADMINISTRATOR, lay_out


def reader_of(space):
    return Reader(space.row.log, space.subject)


def note(space, text="note", count=1):
    """Write events that have details."""
    reader = reader_of(space)
    with transaction.atomic():
        return [reader.record(events.RETENTION_CHANGED, details={"reason": f"{text} {n}"}) for n in range(count)]


def sealed_status(space):
    sealing.seal()
    return space.get("audit/status/")


def key_of(space):
    return space.get("audit/key/")["key"]


def download(space, path, **options):
    made = space.post("audit/exports/", options)
    sealing.seal()
    requests.fix_ranges()
    response = space.request("GET", f"audit/exports/{made['id']}/file/")
    assert response.status == 200, response.data
    path.write_bytes(response.data)
    return path


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def verify(*arguments, key):
    """The exit status, and what was printed."""
    result = CliRunner().invoke(main, ["verify", *map(str, arguments), "--key", str(key)], catch_exceptions=False)
    return result.exit_code, result.output


def connect(home, role):
    return psycopg.connect(lay_out(home).database_url(role), autocommit=True)


@contextmanager
def meddling(home):
    with connect(home, ADMINISTRATOR) as database, database.transaction():
        database.execute("SELECT pg_advisory_xact_lock(hashtextextended('audit heads', 0))")
        for table in ("audit_event", "audit_leaf"):
            database.execute(f"ALTER TABLE {table} DISABLE TRIGGER insert_only")
        yield database.execute
        for table in ("audit_event", "audit_leaf"):
            database.execute(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER insert_only")
