"""The backend that Django loads."""

import select
import threading
import time
from collections import deque
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg.conninfo import make_conninfo
from psycopg_pool import PoolTimeout

_WAIT_FOR_A_FREE_ONE = 30


def is_lost(connection: psycopg.Connection[Any]) -> bool:
    """An idle connection has something to read only when the server has hung up. Asking costs no round trip."""
    if connection.closed:
        return True
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))


class _Turns:
    """A semaphore that serves its waiters in order, and wakes only the one whose turn it is."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: deque[threading.Lock] = deque()
        self._lock = threading.Lock()

    def take(self, seconds: float) -> bool:
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            (turn := threading.Lock()).acquire()
            self._waiting.append(turn)
        if turn.acquire(timeout=seconds):
            return True
        with self._lock:
            if turn not in self._waiting:
                return True
            self._waiting.remove(turn)
            return False

    def give_back(self) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().release()
            else:
                self._free += 1


_turns: dict[int, _Turns] = {}


class DatabaseWrapper(base.DatabaseWrapper):
    """Threads queue for a turn before they ask the pool, so the pool's short timeout is only ever spent on connecting.

    That makes a busy pool a matter of waiting, and a server that is down a quick refusal.
    """

    urgent = False
    """Set by one thread of a process, which then skips the queue: a connection is kept free for it."""
    _turn: _Turns | None = None

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        pool: Any = self.pool
        if pool is None:
            return super().get_new_connection(conn_params)
        if not self.urgent and self._turn is None:
            turns = _turns.get(pool.max_size) or _turns.setdefault(pool.max_size, _Turns(max(1, pool.max_size - 1)))
            if not turns.take(_WAIT_FOR_A_FREE_ONE):
                raise PoolTimeout("every connection is in use")
            self._turn = turns
        try:
            return self._live_connection(pool, conn_params)
        except BaseException:
            self._end_turn()
            raise

    def _live_connection(self, pool: Any, conn_params: dict[str, Any]) -> Any:
        deadline = time.monotonic() + _WAIT_FOR_A_FREE_ONE
        while True:
            try:
                connection = super().get_new_connection(conn_params)
            except PoolTimeout:
                if time.monotonic() > deadline or not _answers(conn_params):
                    raise
                continue
            if not is_lost(connection):
                return connection
            connection.pgconn.finish()
            pool.putconn(connection)

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._end_turn()

    def _end_turn(self) -> None:
        turn, self._turn = self._turn, None
        if turn:
            turn.give_back()


def _answers(parameters: dict[str, Any]) -> bool:
    libpq_only = {key: value for key, value in parameters.items() if isinstance(value, str) or key == "connect_timeout"}
    return psycopg.pq.PGconn.ping(make_conninfo(**libpq_only).encode()) == psycopg.pq.Ping.OK
