"""The `toolcrib` command, run as its users run it."""

import os
import signal
import subprocess
from contextlib import contextmanager

from tests.support.workspace import eventually
from toolcrib.stack import background
from toolcrib.stack.background import TOOLCRIB
from toolcrib.stack.lifetime import end_with_parent

LOOPBACK = {"TOOLCRIB_EGRESS_ALLOW": "127.0.0.1/32"}


def toolcrib(*words, status=0, **environment):
    done = subprocess.run(
        [*TOOLCRIB, *map(str, words)], env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def acting_as(space):
    return {"TOOLCRIB_URL": space.url, "TOOLCRIB_TOKEN": space.token, "TOOLCRIB_WORKSPACE": space.workspace}


@contextmanager
def started(*words, log=None, **environment):
    """A command that keeps running, in a process group of its own. What it prints on stderr goes to the file `log`."""
    errors = log and log.open("ab")
    with subprocess.Popen(
        [*TOOLCRIB, *map(str, words)],
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=errors,
        process_group=0,
        preexec_fn=lambda: end_with_parent(signal.SIGTERM),
    ) as process:
        if errors:
            errors.close()
        try:
            yield process
        finally:
            process.terminate()


def until_ready(process, port):
    def is_ready():
        assert process.poll() is None, "it ended"
        return background.is_ready(f"http://127.0.0.1:{port}")

    eventually(is_ready, 180)
