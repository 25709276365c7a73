"""Prometheus metrics. They are read from PostgreSQL and the broker, so every web process gives the same."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate

from django.db.models import Count, Min
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import RedisError

from audit import selectors as audit
from foundation import broker
from foundation.database import borrowed
from foundation.errors import DatabaseDown
from runtime.calls import readiness
from runtime.calls.models import UNSETTLED, Call
from runtime.calls.states import Status
from toolcrib.celery import app
from toolcrib.operation import totals


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"toolcrib_{name}", meaning, value)


def _from_database() -> Iterator[Metric]:
    active = Call.objects.filter(due_at__isnull=False, status__in=[Status.QUEUED, Status.RUNNING])
    counts = {
        status: count
        for calls in (active, Call.objects.filter(UNSETTLED))
        for status, count in calls.values_list("status").annotate(Count("id"))
    }
    family = GaugeMetricFamily("toolcrib_calls_open", "Calls that wait, run or need resolving.", labels=["status"])
    for status in ("queued", "running", "pending_approval", "pending_user_input", "outcome_unknown"):
        family.add_metric([status], counts.get(status, 0))
    yield family
    oldest = active.filter(status=Status.QUEUED, request=None).aggregate(time=Min("created_at"))["time"]
    age = (timezone.now() - oldest).total_seconds() if oldest else 0
    yield _gauge("queue_age_seconds", "The age of the oldest queued call that needed no approval.", age)
    yield _gauge("audit_sealing_lag_seconds", "The age of the oldest unsealed event.", audit.sealing_lag())
    yield _gauge("audit_alarms", "Logs with an alarm.", audit.alarms().count())
    yield _gauge("audit_failing_schedules", "Export schedules that fail.", audit.failing_schedules().count())


def _from_broker() -> Iterator[Metric]:
    waiting = broker.client().llen(app.conf.task_default_queue)
    yield _gauge("broker_messages", "Messages that no worker has taken.", float(str(waiting)))


def _counter(name: str, meaning: str, labels: list[str], counts: Mapping[str, float]) -> Metric:
    family = CounterMetricFamily(f"toolcrib_{name}", meaning, labels=labels)
    for key, count in sorted(counts.items()):
        family.add_metric(key.split(" ", len(labels) - 1), count)
    return family


def _from_the_log() -> Iterator[Metric]:
    counted = totals.current()
    yield _counter("events", "Sealed audit events.", ["type"], counted.events)
    yield _counter("calls", "Calls that ended.", ["status", "error"], counted.endings)
    yield CounterMetricFamily("toolcrib_call_cpu_seconds", "CPU time of calls that ended.", counted.cpu_us / 1e6)
    bounds = [*(str(bound / 1e6) for bound in totals.BUCKETS_US), "+Inf"]
    buckets = list(zip(bounds, accumulate(counted.runs), strict=True))
    yield HistogramMetricFamily("toolcrib_call_run_seconds", "Time in the sandbox.", buckets, counted.wall_us / 1e6)


def _unless_down(source: Callable[[], Iterable[Metric]]) -> list[Metric]:
    try:
        with borrowed():
            return list(source())
    except (DatabaseDown, RedisError):
        return []


class _Deployment(Collector):
    def collect(self) -> Iterator[Metric]:
        database, queue = _unless_down(_from_database), _unless_down(_from_broker)
        yield _gauge("ready", "Whether a call could run now.", readiness.obstacle() is None)
        yield _gauge("database_up", "Whether PostgreSQL answers.", bool(database))
        yield _gauge("broker_up", "Whether Redis or Valkey answers.", bool(queue))
        yield from database + queue + (_unless_down(_from_the_log) if database and queue else [])


def page() -> bytes:
    return generate_latest(_Deployment())
