"""How runs share the machine's cores and memory."""

import os
import threading
import time

import pytest

from runtime.sandbox import runner
from runtime.sandbox.engine import memory
from runtime.sandbox.types import ErrorCode
from tests.runtime.sandbox.support import run
from tests.support.workspace import eventually


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity") or os.cpu_count() < 2, reason="There are no cores to share.")
def test_a_long_run_keeps_to_half_the_cores_only_while_quick_ones_come():
    cores, stop, after = os.sched_getaffinity(0), threading.Event(), []
    thread = threading.Thread(
        target=lambda: after.extend([run("javascript", "for (;;);", stop=stop), os.sched_getaffinity(0)])
    )
    thread.start()

    def is_confined():
        return len(os.sched_getaffinity(thread.native_id)) == (len(cores) + 1) // 2

    try:
        eventually(lambda: run("javascript", "return 1").result and is_confined())
        eventually(lambda: not is_confined())
        eventually(lambda: run("javascript", "return 1").result and is_confined())
    finally:
        stop.set()
        thread.join()
    assert (after[0].failure.code, after[1]) == (ErrorCode.STOPPED, cores)


def test_memories_are_kept_for_the_next_run_but_not_for_long(monkeypatch):
    run("javascript", "return 1")
    runner.give_back_memory()
    assert memory._idle
    monkeypatch.setattr(memory, "_IDLE_SECONDS", 0.01)
    time.sleep(0.02)
    runner.give_back_memory()
    assert not memory._idle
    assert run("javascript", "return 1").result == b"1"
