"""Reading an export's events in log order, in batches of bounded size."""

from collections.abc import Iterator
from typing import NamedTuple

from audit import sql
from audit.models import Export, Payloads

_ROWS = 2_000
_BYTES = 2**20

_EVENT = "JOIN LATERAL (SELECT line FROM audit_event WHERE id = l.event_id OFFSET 0) AS e ON true"
_PAYLOAD = "JOIN LATERAL (SELECT * FROM audit_payload WHERE event_id = l.event_id OFFSET 0) AS p ON true"


class Entry(NamedTuple):
    """A part that is absent or not asked for is empty."""

    at: int
    leaf: bytes
    line: bytes
    details_salt: str
    details: str
    content_salt: str
    content: str


def batches(export: Export, *, lines: bool, payloads: str) -> Iterator[list[Entry]]:
    line = "coalesce(line, '')" if lines else "''::text"
    wanted = {"details": payloads != Payloads.NONE, "content": payloads == Payloads.ALL}
    columns = {"line": line} | {
        name: f"coalesce({name}, '')" if wanted[part] else "''::text"
        for part in wanted
        for name in (f"{part}_salt", part)
    }
    query = f"""
        SELECT index, substr(nodes, 1, 32), convert_to(line, 'UTF8'), details_salt, details, content_salt, content
        FROM (
            SELECT *, sum(octet_length(line) + octet_length(details) + octet_length(content))
                OVER (ORDER BY index ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
            FROM (
                SELECT index, nodes, {", ".join(f"{value} AS {name}" for name, value in columns.items())}
                FROM audit_leaf AS l {f"LEFT {_EVENT}" * lines} {f"LEFT {_PAYLOAD}" * wanted["details"]}
                WHERE l.log_id = %s AND index >= %s AND index < %s) AS parts
        ) AS summed WHERE coalesce(before, 0) < {_BYTES} ORDER BY index"""
    start, end, width = export.start, export.end or 0, _ROWS
    while start < end:
        stop = min(start + width, end)
        batch = list(map(Entry._make, sql.rows(query, [export.log_id, start, stop])))
        yield batch
        reached = batch[-1].at + 1 if batch else stop
        # Rows past the limit in bytes are read for nothing, so ask for about as many as fit.
        start, width = reached, min(_ROWS, reached - start + (width // 4 if reached == stop else 0) + 1)
