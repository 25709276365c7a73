"""`toolcrib up`, as users meet it."""

import os
import pwd
import re
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from foundation import envfiles
from tests.support.processes import LOOPBACK, started, toolcrib, until_ready
from tests.support.workspace import Space, eventually, posting_to, refused
from toolcrib.home import Home
from toolcrib.stack import programs
from toolcrib.stack.background import free_port

TOOL = "pkg:demo:run"


@contextmanager
def up(home, port=None, **options):
    port = port or free_port()
    with started("up", "--home", home.path, "--port", port, "--workers", 1, **LOOPBACK, **options) as process:
        until_ready(process, port)
        yield process


def alive(processes):
    def runs(process):
        with suppress(psutil.Error):
            return process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if runs(process)]


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def calls_work(home):
    owner = Space.at(home)
    return owner.call(TOOL, {"at": time.time()})["status"] == "succeeded"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A long path with spaces and other scripts, under a folder that only its owner can enter."""
    closed = tmp_path_factory.mktemp("closed")
    closed.chmod(0o700)
    home = Home(closed / ("Zoë's 工具 & 100% more " * 6).strip())
    with up(home):
        owner = Space.at(home)
        owner.grant(owner, owner.publish())
    assert closed.stat().st_mode & 0o777 == 0o700
    return home


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for command in ("up", "web"):
            done = toolcrib(command, "--home", tmp_path, "--port", port, status=1)
            assert f"Port {port} is already in use" in done.stderr


def test_a_second_up_is_refused_and_a_child_that_dies_is_restarted(home):
    with up(home) as process:
        second = toolcrib("up", "--home", home.path, "--port", free_port(), status=1)
        assert f"already running in {home.path} (process {process.pid})" in second.stderr
        children = psutil.Process(process.pid).children()
        assert len(children) == 5
        for child in children:
            child.kill()
            eventually(lambda child=child: not child.is_running())
            eventually(lambda: len(alive(psutil.Process(process.pid).children())) == 5)
            until_ready(process, Space.saved(home).url.rpartition(":")[2])
            assert calls_work(home)


@pytest.mark.parametrize("stop", [lambda pid: os.kill(pid, signal.SIGTERM), lambda pid: os.killpg(pid, signal.SIGINT)])
def test_sigterm_and_ctrl_c_let_a_running_call_finish_and_leave_nothing(home, upstream, tmp_path, stop):
    upstream.reply = lambda request: time.sleep(2) or "done"
    with up(home, log=tmp_path / "log") as process, ThreadPoolExecutor() as threads:
        owner = Space.at(home)
        tool = owner.publish(posting_to(upstream), f"slow{upstream.server_port}")
        call = threads.submit(owner.agent_with(tool).call, tool)
        eventually(lambda: upstream.received)
        processes = family(process)
        stop(process.pid)
        assert call.result()["result"] == "done"
        assert process.wait(20) == 0
    assert not alive(processes)
    assert (tmp_path / "log").read_text() == ""


def test_after_kill_9_of_its_group_it_starts_again_unaided(home):
    port = free_port()
    with up(home, port) as process:
        processes = family(process)
        os.killpg(process.pid, signal.SIGKILL)
    with up(home, port):
        assert calls_work(home)
        assert not alive(processes)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")
def test_another_account_reaches_neither_server_even_in_an_open_home():
    def as_nobody(program, *words):
        command = [programs.installed() / program, *map(str, words)]
        return subprocess.run(command, user=pwd.getpwnam("nobody").pw_uid, cwd="/", capture_output=True, text=True)

    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        home.path.chmod(0o755)
        with up(home) as process:
            assert "Permission denied" in as_nobody("psql", "-w", "-h", home.postgres, "-U", "postgres").stderr
            assert "Permission denied" in as_nobody("valkey-cli", "-s", home.valkey / "socket", "ping").stderr
            assert {path.stat().st_mode & 0o77 for path in (home.keys, home.services, home.credentials)} == {0}
            listening = [c for p in family(process) for c in p.net_connections("tcp") if c.status == "LISTEN"]
            assert [f"http://{c.laddr.ip}:{c.laddr.port}" for c in listening] == [Space.saved(home).url]


def test_a_stopped_home_gets_a_new_token_and_a_backup(home, tmp_path):
    old = home.read_credentials()
    toolcrib("credentials", "--home", home.path)
    toolcrib("backup", tmp_path / "backup.tar", "--home", home.path)
    assert "can't be used" in toolcrib("doctor", "--home", home.path, status=1).stdout
    with up(home):
        assert calls_work(home)
        assert home.read_credentials()["password"] == old["password"]
        with refused(401):
            Space.at(home).using(old["token"]).get("tools/")


@pytest.mark.parametrize("given", ["both", "an administrator"])
def test_it_uses_the_operators_servers_as_a_role_that_cannot_alter_the_log(servers, tmp_path, given):
    urls = {
        "both": {"DATABASE_URL": servers.application, "MIGRATION_DATABASE_URL": servers.owner},
        "an administrator": {"DATABASE_URL": servers.administrator},
    }[given]
    home, log = Home(tmp_path / "home"), tmp_path / "log"
    with up(home, log=log, REDIS_URL=servers.broker, **urls) as process:
        owner = Space.at(home)
        owner.grant(owner, owner.publish())
        assert calls_work(home)
        assert len(psutil.Process(process.pid).children()) == 3
    assert log.read_text() == ""
    url = envfiles.read(home.services)["DATABASE_URL"]
    with psycopg.connect(url) as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
        connection.execute("ALTER TABLE audit_event DISABLE TRIGGER insert_only")


def test_a_role_that_would_own_the_log_is_refused_with_a_remedy_that_works(servers, tmp_path):
    home, given = Home(tmp_path), {"DATABASE_URL": servers.owner, "REDIS_URL": servers.broker}
    said = toolcrib("up", "--home", home.path, "--port", free_port(), status=1, **given).stderr
    assert toolcrib("setup", "--home", home.path, status=1, **given).stderr == said
    assert not home.credentials.exists()
    with psycopg.connect(servers.administrator) as connection:
        connection.execute(re.search("CREATE ROLE .*", said)[0])
    weaker = re.sub("//.*@", "//toolcrib_application:a%20new%20password@", servers.owner)
    with up(home, **given | {"DATABASE_URL": weaker, "MIGRATION_DATABASE_URL": servers.owner}):
        assert Space.at(home).agent().get("tools/")["results"] == []


@pytest.mark.parametrize("name", ["DATABASE_URL", "REDIS_URL"])
def test_a_server_that_is_not_there_is_named_without_its_password(tmp_path, name):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"{'redis' if name == 'REDIS_URL' else 'postgres'}://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/0"
        said = toolcrib("up", "--home", tmp_path, "--port", free_port(), status=1, **{name: url}).stderr
    assert f"{name} can't be reached" in said
    assert "hunter2" not in said
