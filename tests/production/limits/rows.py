"""Reaching large numbers quickly, by copying rows that real use has made."""

from django.db import connection


def copy(row, count, **columns):
    """Insert copies of a row, under new ids. `columns` are given as SQL, in which `n` numbers the copies."""
    names = [field.column for field in row._meta.concrete_fields]
    columns = {row._meta.pk.column: "uuidv7()"} | columns
    values = ", ".join(columns.get(name, f't."{name}"') for name in names)
    table = row._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(
            f"""INSERT INTO {table} ("{'", "'.join(names)}") SELECT {values}
            FROM {table} AS t, generate_series(1, %s) AS n WHERE t.{row._meta.pk.column} = %s""",
            [count, row.pk],
        )
