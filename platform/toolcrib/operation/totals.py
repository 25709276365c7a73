"""Counters for the whole deployment, taken from the audit log, so that calls pay nothing for them.

Sealed events have dense indexes. Each scrape adds the ones that are new since the last, and leaves its totals and its
position together in the broker. If that is lost, counting starts again from zero, which Prometheus allows for.
"""

import json
from collections import Counter
from dataclasses import dataclass, field

from django.db import connection

from audit.catalogue import calls as events
from audit.models import Head
from foundation import broker

BUCKETS_US = [1000, 5000, 25_000, 100_000, 250_000, 1_000_000, 2_500_000, 10_000_000, 30_000_000, 300_000_000]
MOST_AT_ONCE = 200_000
"""Of one log's events. Later scrapes catch up."""

_KEY = "toolcrib.metrics"
_KEPT_SECONDS = 3600
_NEW = """
    SELECT e.type, c.status, c.error_code, width_bucket(c.wall_us - 1, %s::bigint[]),
        count(*), sum(c.wall_us)::bigint, sum(c.cpu_us)::bigint
    FROM json_to_recordset(%s) AS new(log uuid, first bigint, last bigint)
    JOIN audit_leaf AS l ON l.log_id = new.log AND l.index BETWEEN new.first AND new.last
    JOIN audit_event AS e ON e.id = l.event_id
    LEFT JOIN calls_call AS c ON e.type = %s AND c.id = e.call
    GROUP BY 1, 2, 3, 4"""


@dataclass
class Totals:
    positions: dict[str, int]
    events: Counter[str] = field(default_factory=Counter)
    endings: Counter[str] = field(default_factory=Counter)
    """By status and error code, with a space between."""
    runs: list[int] = field(default_factory=lambda: [0] * (len(BUCKETS_US) + 1))
    wall_us: int = 0
    cpu_us: int = 0

    def add(self, sizes: dict[str, int]) -> None:
        new = []
        for log, size in sizes.items():
            first = self.positions.get(log, 0)
            self.positions[log] = end = min(size, first + MOST_AT_ONCE)
            if end > first:
                new.append({"log": log, "first": first, "last": end - 1})
        with connection.cursor() as cursor:
            cursor.execute(_NEW, [BUCKETS_US, json.dumps(new), events.CALL_FINISHED.name])
            for kind, status, error, bucket, count, wall_us, cpu_us in cursor.fetchall():
                self.events[kind] += count
                if status:
                    self.endings[f"{status} {error}"] += count
                    self.runs[bucket] += count
                    self.wall_us += wall_us
                    self.cpu_us += cpu_us


def current() -> Totals:
    kept = broker.client().get(_KEY)
    sizes = {str(log): size for log, size in Head.objects.values_list("log", "size")}
    totals = Totals(**json.loads(kept)) if isinstance(kept, bytes) else Totals(dict(sizes))
    totals.events, totals.endings = Counter(totals.events), Counter(totals.endings)
    totals.add(sizes)
    broker.client().set(_KEY, json.dumps(vars(totals)), ex=_KEPT_SECONDS)
    return totals
