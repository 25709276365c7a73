"""Django's description of a database, from an address that libpq understands."""

from typing import Any

from psycopg.conninfo import conninfo_to_dict

# So that a server that has vanished from the network is noticed within seconds.
_PATIENCE = {"connect_timeout": 3, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 10_000}


def database_at(url: str, **defaults: Any) -> dict[str, Any]:
    parameters = conninfo_to_dict(url)
    name = parameters.pop("dbname", parameters.get("user", ""))
    return {"ENGINE": "foundation.postgresql", "NAME": name, "OPTIONS": _PATIENCE | defaults | parameters}
