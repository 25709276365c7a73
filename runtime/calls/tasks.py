"""This app's Celery task, and what a worker process keeps up beside it."""

from typing import Any

from celery import shared_task, signals

from foundation.chores import repeat
from runtime.calls import dispatch, execution, leases, readiness
from runtime.calls.lanes import Lanes
from runtime.sandbox import runner

_lanes = Lanes(execution.execute)


@shared_task(name=dispatch.TASK)
def run_calls(hints: list[list[str]]) -> None:
    _lanes.offer(dispatch.Hint(*hint) for hint in hints)


@signals.worker_ready.connect
def start_upkeep(**_: Any) -> None:
    repeat(leases.keep_up, leases.CHECK_EVERY)
    repeat(_lanes.reconsider, leases.CHECK_EVERY)
    repeat(readiness.report_worker, readiness.REPORT_EVERY)
    repeat(runner.give_back_memory, 3)


@signals.worker_shutdown.connect
def finish_running_calls(**_: Any) -> None:
    dispatch.wake_workers(_lanes.close())
    _lanes.drain()
