"""A stand-in for a libSQL server: the `execute` and `close` requests of Hrana over HTTP, version 2, on SQLite."""

import sqlite3
import threading


def _decode(value):
    return {"null": lambda: None, "integer": lambda: int(value["value"]), "text": lambda: value["value"]}[
        value["type"]
    ]()


def _encode(value):
    if value is None:
        return {"type": "null"}
    return {"type": "integer" if isinstance(value, int) else "text", "value": str(value)}


class LibSql:
    """Use an instance as an `Upstream`'s `reply`."""

    def __init__(self, token):
        self.token = token
        self.database = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self.statements = []
        self._lock = threading.Lock()

    def __call__(self, request):
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return 401, {"error": "Unauthorized"}
        if (request.method, request.path) != ("POST", "/v2/pipeline") or request.json()["baton"] is not None:
            return 400, {"error": "Bad request"}
        assert request.json()["requests"][-1] == {"type": "close"}, "the stream was left open"
        return {"baton": None, "base_url": None, "results": [self._serve(each) for each in request.json()["requests"]]}

    def _serve(self, request):
        if request["type"] == "close":
            return {"type": "ok", "response": {"type": "close"}}
        statement = request["stmt"]
        self.statements.append(statement["sql"])
        with self._lock:
            try:
                cursor = self.database.execute(
                    statement["sql"], [_decode(value) for value in statement.get("args", [])]
                )
                rows = [[_encode(value) for value in row] for row in cursor.fetchall()]
            except sqlite3.Error as error:
                return {"type": "error", "error": {"message": str(error)}}
        result = {
            "cols": [{"name": column[0]} for column in cursor.description or []],
            "rows": rows if statement["want_rows"] else [],
            "affected_row_count": max(cursor.rowcount, 0),
            "last_insert_rowid": str(cursor.lastrowid),
        }
        return {"type": "ok", "response": {"type": "execute", "result": result}}
