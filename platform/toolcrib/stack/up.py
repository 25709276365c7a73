"""`toolcrib up`: the whole platform on one machine, in the foreground."""

import signal
import time

from toolcrib import preflight, servers
from toolcrib.home import Home
from toolcrib.stack import backing
from toolcrib.stack.background import is_ready
from toolcrib.stack.configuration import lay_out
from toolcrib.stack.supervisor import Service, Supervisor


def run(home: Home, port: int, workers: int) -> None:
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, signal.default_int_handler)
    supervisor = Supervisor()
    with backing.sole_use_of(home):
        try:
            servers.check_port("127.0.0.1", port)
            preflight.check_sandbox()
            preflight.check_not_restoring(home)
            with backing.starting(supervisor, lay_out(home), port):
                servers.import_shared()
            supervisor.run_once(Service("setup", servers.set_up), "The database could not be set up.")
            supervisor.start(
                Service("web", lambda: servers.web("127.0.0.1", port)),
                *(Service(f"worker {number}", servers.worker) for number in range(1, workers + 1)),
                Service("beat", servers.beat),
            )
            _supervise(supervisor, home, f"http://127.0.0.1:{port}")
        except KeyboardInterrupt:
            print("Stopping.", flush=True)
        finally:
            supervisor.stop()


def _supervise(supervisor: Supervisor, home: Home, url: str) -> None:
    announced = False
    while True:
        supervisor.restart_the_dead(patient=announced)
        if not announced and is_ready(url):
            announced = True
            sign_in = f" Sign in with what is in {home.credentials}." if home.credentials.exists() else ""
            print(f"Toolcrib is ready at {url}.{sign_in}", flush=True)
        time.sleep(0.1)
