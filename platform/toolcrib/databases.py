"""Django's description of a database, from an address that libpq understands."""

from typing import Any

from psycopg.conninfo import conninfo_to_dict


def database_at(url: str, **defaults: Any) -> dict[str, Any]:
    parameters = conninfo_to_dict(url)
    name = parameters.pop("dbname", parameters.get("user", ""))
    return {"ENGINE": "django.db.backends.postgresql", "NAME": name, "OPTIONS": defaults | parameters}
