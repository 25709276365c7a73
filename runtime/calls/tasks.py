"""This app's Celery tasks, and what a worker process keeps up beside them."""

from typing import Any

from celery import shared_task, signals

from foundation.chores import repeat
from runtime.calls import dispatch, execution, leases, readiness


@shared_task(name=dispatch.TASK)
def run_call(call_id: str) -> None:
    execution.execute(call_id)


@signals.worker_ready.connect
def start_upkeep(**_: Any) -> None:
    repeat(leases.keep_up, leases.CHECK_EVERY)
    repeat(readiness.report_worker, readiness.REPORT_EVERY)
