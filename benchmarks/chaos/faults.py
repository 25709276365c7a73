"""What goes wrong. Each fault touches only processes of the stack that this run started."""

import random
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
from redis import RedisError

from benchmarks import stack
from benchmarks.chaos.traffic import Traffic
from foundation import broker, messages
from foundation.errors import Refusal
from runtime.calls import dispatch
from runtime.jobs import polling

QUICK_SECONDS = 2


class Faults:
    def __init__(self, supervisor: int, traffic: Traffic, seed: int) -> None:
        self._supervisor = psutil.Process(supervisor)
        self._traffic = traffic
        self._chance = random.Random(seed)
        self.refusal_seconds: list[float] = []
        self.kinds: dict[str, Callable[[], object]] = {
            "kill a worker": lambda: self._signal("worker", signal.SIGKILL),
            "flush the broker": self._flush_broker,
            "kill the web process": lambda: self._signal("web", signal.SIGKILL),
            "duplicate messages": self._duplicate,
            "restart the broker": lambda: self._signal("valkey-server", signal.SIGKILL),
            "crash PostgreSQL": lambda: self._signal("postgres", signal.SIGKILL),
            "kill beat": lambda: self._signal("beat", signal.SIGKILL),
            "stop PostgreSQL for a while": self._outage,
        }

    def round(self) -> list[str]:
        return self._chance.sample(list(self.kinds), len(self.kinds))

    def _signal(self, word: str, how: signal.Signals) -> psutil.Process:
        """A process that is being restarted is waited for, so that no fault is a miss."""
        while True:
            with suppress(psutil.Error):
                found = stack.processes(self._supervisor.pid, word)
                if found := [child for child in found if child.status() != psutil.STATUS_ZOMBIE]:
                    (victim := self._chance.choice(found)).send_signal(how)
                    return victim
            time.sleep(0.1)

    def _flush_broker(self) -> None:
        while True:
            with suppress(RedisError):
                broker.client().flushall()
                return
            time.sleep(0.1)

    def _duplicate(self) -> None:
        latest = list(self._traffic.accepted.values())[-60:]
        dispatch.wake_workers((call, "any", "any") for call in latest * 2)
        messages.send(polling.TASK, latest)

    def _outage(self) -> None:
        while True:  # The supervisor is held back, or it would restart the server at once.
            server = self._signal("postgres", signal.SIGCONT)
            self._supervisor.suspend()
            with suppress(psutil.Error):
                if server.status() != psutil.STATUS_ZOMBIE:
                    break
            self._supervisor.resume()
        try:
            server.send_signal(signal.SIGINT)
            while server.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
            for _ in range(3):
                self._probe()
        finally:
            self._supervisor.resume()

    def _probe(self) -> None:
        start = time.monotonic()
        try:
            self._traffic.agent.call("pkg:chaos:pay", {"request": "during an outage"})
            self._traffic.faults.append("a call was accepted while the database was down")
        except Refusal as refusal:
            if refusal.status == 503:
                self.refusal_seconds.append(time.monotonic() - start)
            elif refusal.code != "unreachable":
                self._traffic.faults.append(f"a call got {refusal.status} while the database was down")
