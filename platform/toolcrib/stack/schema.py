"""A note in the database that says a whole `migrate` has finished, so that a start with nothing to do can skip it."""

import hashlib
from pathlib import Path

from django.apps import apps
from django.db import connection
from psycopg import sql

_TABLE = "SELECT to_regclass('django_migrations')::oid"


def _note(role: str, table: int) -> str:
    """The table's id changes when a dump is restored, which may have lost the role's privileges."""
    folders = {app.label: Path(app.path, "migrations") for app in apps.get_app_configs()}
    names = sorted(f"{label}.{path.stem}" for label, folder in folders.items() for path in folder.glob("*.py"))
    return hashlib.sha256(" ".join([role, str(table), *names]).encode()).hexdigest()


def is_current() -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT current_user, id, obj_description(id, 'pg_class') FROM ({_TABLE} AS id) AS found")
        role, table, note = cursor.fetchone()
    return bool(note == _note(role, table))


def mark(role: str | None) -> None:
    """As the tables' owner. None removes the note."""
    with connection.cursor() as cursor:
        cursor.execute(_TABLE)
        if table := cursor.fetchone()[0]:
            note = role and _note(role, table)
            cursor.execute(sql.SQL("COMMENT ON TABLE django_migrations IS {}").format(note).as_string())
