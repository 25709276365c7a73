"""Making a table insert-only, in PostgreSQL itself."""

from django.db import migrations


def insert_only(table: str) -> migrations.RunSQL:
    """The migration step. `migrate` also denies the application UPDATE and DELETE on any table with this trigger."""
    return migrations.RunSQL(
        [
            f"CREATE TRIGGER insert_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table}"
            " EXECUTE FUNCTION audit_refuse()",
            # Otherwise session_replication_role would switch it off.
            f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER insert_only",
        ],
        f"DROP TRIGGER insert_only ON {table}",
    )
