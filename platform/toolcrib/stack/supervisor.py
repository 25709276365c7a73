"""Running child processes: starting them, restarting any that dies, and stopping them in order."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foundation.errors import Refusal
from toolcrib.stack.forking import Fork
from toolcrib.stack.lifetime import end_with_parent

_STOP_GRACE = 35
"""Seconds that running calls get to finish: a little more than a call's default wall time."""
_STEADY_AFTER = 5
_LONGEST_PAUSE = 3
_HOPELESS_PAUSE = 0.5


@dataclass
class Service:
    name: str
    command: list[str] | Callable[[], None]
    """A program, or a function to run in a copy of this process."""
    options: dict[str, Any] = field(default_factory=dict)
    """For `subprocess.Popen`."""
    log: Path | None = None
    before_start: Callable[[], None] | None = None
    stop_signal: signal.Signals = signal.SIGTERM
    orphan_signal: signal.Signals = signal.SIGKILL

    process: subprocess.Popen[bytes] | Fork = field(init=False)
    started: float = 0
    pause: float = 0

    def start(self) -> None:
        if self.before_start:
            self.before_start()
        self.started = time.monotonic()
        if callable(self.command):
            self.process = Fork(f"toolcrib {self.name}", self.command)
            return
        output = self.log.open("ab") if self.log else None
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            preexec_fn=lambda: end_with_parent(self.orphan_signal),
            **self.options,
        )
        if output:
            output.close()

    def wait_until(self, ready: Callable[[], bool], seconds: float = 120) -> None:
        while not ready():
            if self.process.poll() is not None or time.monotonic() > self.started + seconds:
                tail = "\n" + "\n".join(self.log.read_text(errors="replace").splitlines()[-10:]) if self.log else ""
                raise Refusal(f"{self.name} did not start.{tail}")
            time.sleep(0.02)


class Supervisor:
    """Services come in stages. Those of a later stage rely on the earlier ones, and so are stopped first."""

    def __init__(self) -> None:
        self._stages: list[list[Service]] = []
        self._restart_at: dict[str, float] = {}

    def start(self, *services: Service) -> None:
        self._stages.append([])
        for service in services:
            service.start()
            self._stages[-1].append(service)

    def run_once(self, service: Service, failure: str) -> None:
        self.start(service)
        status = service.process.wait()
        self._stages.pop()
        if status:
            raise Refusal(failure)

    def restart_the_dead(self, *, patient: bool) -> None:
        """Unless `patient`, a service that keeps dying at once is given up on."""
        now = time.monotonic()
        for service in (service for stage in self._stages for service in stage if service.process.poll() is not None):
            if service.name not in self._restart_at:
                steady = now - service.started > _STEADY_AFTER
                service.pause = 0 if steady else min(service.pause * 2 + 0.1, _LONGEST_PAUSE)
                if service.pause > _HOPELESS_PAUSE and not patient:
                    raise Refusal(f"{service.name} can't start. The cause is above.")
                self._restart_at[service.name] = now + service.pause
                print(f"{service.name} ended with status {service.process.poll()}; restarting it.", file=sys.stderr)
            if now >= self._restart_at[service.name]:
                del self._restart_at[service.name]
                service.start()

    def stop(self, grace: float = _STOP_GRACE) -> None:
        """Each stage has `grace` seconds to finish its work. A second Ctrl-C cuts that short."""
        for stage in reversed(self._stages):
            deadline = time.monotonic() + grace
            for service in stage:
                service.process.send_signal(service.stop_signal)
            for service in stage:
                try:
                    service.process.wait(max(0, deadline - time.monotonic()))
                except (subprocess.TimeoutExpired, KeyboardInterrupt):
                    deadline = 0
                    service.process.send_signal(service.orphan_signal)
                    service.process.wait()
