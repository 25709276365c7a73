"""The backend that Django loads."""

import select
import time
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg.conninfo import make_conninfo
from psycopg_pool import PoolTimeout

_WAIT_FOR_A_FREE_ONE = 15


def is_lost(connection: psycopg.Connection[Any]) -> bool:
    """An idle connection has something to read only when the server has hung up. Asking costs no round trip."""
    if connection.closed:
        return True
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))


class DatabaseWrapper(base.DatabaseWrapper):
    """The pool's own timeout is short. Past it, a busy pool is waited for, and a server that is down is not."""

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        pool: Any = self.pool
        deadline = time.monotonic() + _WAIT_FOR_A_FREE_ONE
        while True:
            try:
                connection = super().get_new_connection(conn_params)
            except PoolTimeout:
                if time.monotonic() > deadline or not _answers(conn_params):
                    raise
                continue
            if pool is None or not is_lost(connection):
                return connection
            connection.pgconn.finish()
            pool.putconn(connection)


def _answers(parameters: dict[str, Any]) -> bool:
    libpq_only = {key: value for key, value in parameters.items() if isinstance(value, str) or key == "connect_timeout"}
    return psycopg.pq.PGconn.ping(make_conninfo(**libpq_only).encode()) == psycopg.pq.Ping.OK
