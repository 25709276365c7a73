"""The private Valkey server. It listens only on a socket in the home folder, and keeps nothing on disk."""

import socket
from pathlib import Path

from toolcrib.stack.configuration import Layout
from toolcrib.stack.supervisor import Service


def service(layout: Layout, programs: Path) -> Service:
    command = [str(programs / "valkey-server"), "--port", "0", "--save", "", "--loglevel", "warning"]
    command += ["--unixsocket", str(layout.valkey_socket), "--unixsocketperm", "600"]
    return Service("Valkey", command, {"cwd": layout.home.valkey, "process_group": 0}, layout.home.logs / "valkey.log")


def listening(layout: Layout) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(layout.valkey_socket)) == 0
