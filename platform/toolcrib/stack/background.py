"""Running `toolcrib up` beside another program: the demo, a benchmark or a test."""

import http.client
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from foundation.errors import Refusal
from toolcrib.home import Home
from toolcrib.stack.lifetime import end_with_parent

TOOLCRIB = [sys.executable, "-P", "-m", "toolcrib"]
"""This installation's command, whatever is on the PATH or in the working directory."""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_ready(url: str) -> bool:
    try:
        with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=2)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


@contextmanager
def running(
    home: Home, port: int, environment: Mapping[str, str] = {}, *options: str
) -> Iterator[subprocess.Popen[bytes]]:
    """Yields once a call can run. The process leads a group of its own."""
    process = subprocess.Popen(
        [*TOOLCRIB, "up", "--home", str(home.path), "--port", str(port), *options],
        env={**os.environ, **environment},
        stdout=subprocess.DEVNULL,
        process_group=0,
        preexec_fn=lambda: end_with_parent(signal.SIGTERM),
    )
    try:
        while not is_ready(f"http://127.0.0.1:{port}"):
            if process.poll() is not None:
                raise Refusal("Toolcrib did not start.")
            time.sleep(0.05)
        yield process
    finally:
        process.terminate()
        process.wait()
