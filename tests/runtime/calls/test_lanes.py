import threading
import time

from runtime.calls.dispatch import Hint
from runtime.calls.lanes import Lanes, Width
from runtime.sandbox.types import Usage
from tests.support.workspace import eventually


class Worker:
    """Calls whose names start with `heavy` report much CPU. All but `free` ones run until released."""

    def __init__(self):
        self.started, self.release = [], threading.Event()
        self.lanes = Lanes(self.execute)

    def execute(self, call):
        self.started.append(call)
        if "free" not in call:
            self.release.wait(20)
        return Usage(cpu_us=10**6 if call.startswith("heavy") else 100)

    def offer(self, workspace, tool, *calls):
        hints = [Hint(f"{tool}-{call}", workspace, tool) for call in calls]
        threading.Thread(target=self.lanes.offer, args=(hints,), daemon=True).start()


def test_a_flood_of_heavy_calls_delays_only_itself_and_all_of_it_runs():
    worker = Worker()
    worker.lanes.offer([Hint("heavy-free", "a", "heavy")])
    worker.offer("a", "heavy", *range(50))
    worker.offer("b", "light", "free")
    worker.offer("a", "light", "free-too")
    eventually(lambda: {"light-free", "light-free-too", "heavy-0"} <= set(worker.started))
    assert len(worker.started) == 3 + Width.COMPUTING
    worker.release.set()
    eventually(lambda: len(worker.started) == 53)
    assert [call for call in worker.started if call.startswith("heavy")][1:] == [f"heavy-{n}" for n in range(50)]


def test_an_unknown_tool_that_only_waits_is_soon_given_room():
    worker = Worker()
    worker.offer("a", "slow", *range(40))
    eventually(lambda: len(worker.started) == Width.UNKNOWN)
    time.sleep(0.55)
    worker.lanes.reconsider()
    eventually(lambda: len(worker.started) == 40)
    worker.release.set()


def test_a_computing_tool_that_stops_to_wait_gives_up_its_lane():
    worker = Worker()
    worker.lanes.offer([Hint("heavy-free", "a", "heavy")])
    worker.offer("a", "heavy", *range(5))
    eventually(lambda: len(worker.started) == 1 + Width.COMPUTING)
    time.sleep(0.55)
    worker.lanes.reconsider()
    eventually(lambda: len(worker.started) == 6)
    worker.release.set()


def test_a_closing_worker_hands_back_what_it_has_not_started():
    worker = Worker()
    worker.offer("a", "slow", *range(10))
    eventually(lambda: len(worker.started) == Width.UNKNOWN)
    assert [hint.call for hint in worker.lanes.close()] == ["slow-8", "slow-9"]
    worker.release.set()
    worker.lanes.drain()
    assert len(worker.started) == Width.UNKNOWN
