"""Statements that write many rows at once, so that concurrent callers share one round trip and one commit."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import orjson
import psycopg
from django.db import connection as django_connection

from foundation.errors import DatabaseDown
from foundation.postgresql.base import is_lost

Row = dict[str, Any]
Returned = tuple[Any, ...]

logger = logging.getLogger(__name__)

_MAX_ROWS = 64
_LINGER = 0.001
"""Seconds to wait for company, once rows come faster than one at a time. A lone caller never waits."""
# A plan made while a table is small is kept as it grows, so only plans that use the indexes will do.
_SESSION = (
    "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off;"
    "SET plan_cache_mode = force_generic_plan"
)


class Statement:
    """SQL that reads a JSON array of rows from its one parameter.

    Each row has a unique `event_id`. The SQL returns it first, as text, for each row that took effect.
    """

    def __init__(self, sql: str) -> None:
        self.sql = sql

    def run(self, row: Row) -> Returned | None:
        """Write one row on Django's connection, and so in the current transaction."""
        return next(iter(self.run_all([row])), None)

    def run_all(self, rows: Sequence[Row]) -> list[Returned]:
        with django_connection.cursor() as cursor:
            cursor.execute(self.sql, [_parameter(rows)])
            return cursor.fetchall()


def _parameter(rows: Sequence[Row]) -> str:
    return orjson.dumps(rows).decode()


class Batcher:
    """Commits whatever rows are waiting, in one statement, on a thread and a connection of its own.

    `committed` gets the rows that took effect, before their callers are answered.
    """

    def __init__(self, statement: Statement, committed: Callable[[list[Row]], None] | None = None) -> None:
        self._statement = statement
        self._committed = committed
        self._waiting: queue.SimpleQueue[tuple[Row, Future[Returned | None]]] = queue.SimpleQueue()
        self._connection: psycopg.Connection[Any] | None = None
        self._unstarted = threading.Lock()
        self._writing = threading.Lock()
        self._busy = False

    def submit(self, row: Row) -> Future[Returned | None]:
        """The future gives what the statement returned for this row, or None if the row had no effect."""
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._serve, name="batcher", daemon=True).start()
        future: Future[Returned | None] = Future()
        future.set_running_or_notify_cancel()
        self._waiting.put((row, future))
        return future

    def run(self, row: Row) -> Returned | None:
        """For a thread that would only wait. If nothing else is being written, it writes its row itself."""
        if self._busy or not self._waiting.empty() or not self._writing.acquire(blocking=False):
            return self.submit(row).result()
        future: Future[Returned | None] = Future()
        try:
            self._commit([(row, future)])
        finally:
            self._writing.release()
        return future.result()

    def _serve(self) -> None:
        while True:
            batch = [self._waiting.get()]
            if self._busy:
                time.sleep(_LINGER)
            with self._writing:
                while len(batch) < _MAX_ROWS and not self._waiting.empty():
                    batch.append(self._waiting.get())
                self._commit(batch)
            self._busy = len(batch) > 1 or not self._waiting.empty()

    def _commit(self, batch: list[tuple[Row, Future[Returned | None]]]) -> None:
        try:
            cursor = self._connect().execute(self._statement.sql, [_parameter([row for row, _ in batch])], prepare=True)
            returned = {values[0]: values for values in cursor.fetchall()}
        except Exception as error:
            lost = self._connection is None or self._connection.closed
            for entry in batch:
                if lost or len(batch) == 1:
                    entry[1].set_exception(DatabaseDown() if isinstance(error, psycopg.OperationalError) else error)
                else:
                    self._commit([entry])  # One bad row must not fail its neighbours.
            return
        if self._committed and returned:
            try:
                self._committed([row for row, _ in batch if row["event_id"] in returned])
            except Exception:
                logger.exception("A step after a commit failed")
        for row, future in batch:
            future.set_result(returned.get(row["event_id"]))

    def _connect(self) -> psycopg.Connection[Any]:
        current = self._connection
        if current is not None and not is_lost(current):
            return current
        if current is not None:
            current.close()
        parameters = {**django_connection.get_connection_params(), "cursor_factory": psycopg.Cursor}
        self._connection = psycopg.connect(autocommit=True, **parameters)
        self._connection.execute(_SESSION, prepare=False)
        return self._connection
