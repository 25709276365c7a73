"""`migrate`, as the role that owns the tables. The application's own role then gets the use of them and no more."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management.commands import migrate
from django.db import connection
from psycopg import sql

from toolcrib.databases import database_at
from toolcrib.stack import schema

_LOCK = 0x70_01_C2_1B


def _one(query: str) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0]


@contextmanager
def _connected_with(url: str) -> Iterator[None]:
    usual = connection.settings_dict
    connection.close()
    connection.settings_dict = usual | database_at(url)
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict = usual


def _grant_use(role: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT DISTINCT relname FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid WHERE tgname = 'insert_only'"
        )
        insert_only = [sql.Identifier(name) for (name,) in cursor.fetchall()]
        statements = sql.SQL(
            "GRANT USAGE ON SCHEMA {schema} TO {role};"
            "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role};"
            "GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO {role};"
            + ("REVOKE UPDATE, DELETE ON {insert_only} FROM {role}" if insert_only else "")
        )
        namespace = sql.Identifier(_one("SELECT current_schema()"))
        cursor.execute(
            statements.format(
                schema=namespace, role=sql.Identifier(role), insert_only=sql.SQL(", ").join(insert_only)
            ).as_string()
        )


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        application_role = _one("SELECT current_user")
        with _connected_with(settings.MIGRATION_DATABASE_URL):
            _one(f"SELECT pg_advisory_lock({_LOCK})")  # Several machines may start at once.
            changes = not (options["plan"] or options["check_unapplied"])
            if changes:
                schema.mark(None)
            super().handle(*args, **options)
            if _one("SELECT current_user") != application_role:
                _grant_use(application_role)
            if changes and not options["app_label"]:
                schema.mark(application_role)
