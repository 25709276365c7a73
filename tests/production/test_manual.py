"""Every block of the manual, page by page, as a reader would paste it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from django.db import transaction

from runtime.sandbox import bundling
from tests.support.manual import PAGES, ROOT, blocks
from tests.support.processes import LOOPBACK, toolcrib
from tests.support.workspace import Space
from workspaces.actors import Actor
from workspaces.models import User
from workspaces.services.members import enrol

SQL = "SELECT position FROM cursors WHERE workspace_id = $1 AND name = $2"


def outside_world(request):
    """Every service that the manual has under example.com."""
    if request.headers.get("neon-connection-string") == "example-token" and request.path == "/sql":
        return {"rows": [{"position": 41}]} if request.json()["query"] == SQL else (400, None)
    if request.headers.get("authorization") != "Bearer example-token":
        return 401, None
    return {
        "GET /orders/A-1042": {"order": "A-1042", "total": 480},
        "GET /api/projects/OPS/tickets?q=printer": [{"number": 7, "title": "The printer jams"}],
        "PUT /cursors/tickets": {},
        "POST /renders": {"id": "r1", "invoice": {"amount": 2.5}},
        "GET /renders/r1": {"state": "done", "video": {"url": "r1.mp4"}},
    }.get(f"{request.method} {request.path}", (404, None))


@pytest.fixture(scope="module")
def owner(stack):
    """The deployment's first owner, whose colleague Ada has joined."""
    owner = Space.at(stack)
    with transaction.atomic():
        ada = User.objects.create(email="ada@example.com", password="!")
        enrol(owner.row, ada, ["member"], actor=Actor.of(ada))
    return owner


@pytest.fixture(scope="module")
def offline_npm(pytestconfig, tmp_path_factory):
    """Settings with which `npm install` finds the pinned packages in a cache, and asks no server."""
    cache = pytestconfig.cache.mkdir("npm-cache")
    settings = {"npm_config_cache": str(cache), "npm_config_audit": "false", "npm_config_update_notifier": "false"}
    wanted = [f"{name}@{version}" for name, version in bundling.DEPENDENCIES.items()]
    command = ["npm", "install", "--prefer-offline", "--prefix", tmp_path_factory.mktemp("npm"), *wanted]
    subprocess.run(command, env=os.environ | settings, check=True, timeout=300)
    return settings | {"npm_config_offline": "true"}


def on_loopback(text, owner, upstream):
    text = text.replace("http://127.0.0.1:8400", owner.url)
    text = re.sub(r"https://\w+\.example\.com", upstream.url, text)
    text = re.sub(r"\w+\.example\.com", f'"{upstream.host}"', text)
    assert {f"http://{host}" for host in re.findall(r"://([\w.:-]*)", text)} <= {owner.url, upstream.url}
    return text


def step(block, text, output):
    if block.role == "file":
        return f"mkdir -p {Path(block.path).parent}; printf %s {shlex.quote(text)} > {block.path}"
    text = re.sub(r"(?m)^(.*?) +# exits with (\d)$", r"status=0; \1 || status=$?; test $status = \2", text)
    return f"{{\n{text}}} > {output} 2>&1"


def ends_as_shown(printed, shown):
    pattern = ".*".join(re.escape(part.strip()) for part in " ".join(shown.split()).split("…"))
    return re.search(rf"(?:^| ){pattern}$", " ".join(printed.split()))


def working_folder(page, folder):
    if page.startswith("templates/starters/"):
        runtime = Path(page).parent.name
        toolcrib("init", folder, "--runtime", runtime, "--id", f"starter-{runtime}")
        return folder
    for name in ("examples", "deploy"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("node_modules", "*.env"))
    (folder / ".venv").symlink_to(sys.prefix)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if any(each.role == "commands" for each in blocks(page))])
def test_a_page_runs_and_prints_what_it_shows(page, owner, upstream, offline_npm, tmp_path):
    upstream.reply, found = outside_world, blocks(page)
    steps = [
        step(block, on_loopback(block.text, owner, upstream), tmp_path / f"{number}.out")
        for number, block in enumerate(found)
        if block.role in ("commands", "file")
    ]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", "\n".join(["trap 'echo Failed: $BASH_COMMAND' ERR", *steps])],
        cwd=working_folder(page, tmp_path / "work"),
        env=os.environ | path | LOOPBACK | offline_npm,
        stdin=subprocess.DEVNULL,
        timeout=300,
    )
    printed = {int(file.stem): file.read_text() for file in tmp_path.glob("*.out")}
    assert done.returncode == 0, printed[max(printed)]
    for number, block in enumerate(found):
        if block.role == "output":
            assert ends_as_shown(printed[number - 1], block.text), printed[number - 1]
        elif block.role == "excerpt":
            whole = (ROOT / block.path).read_text()
            assert any(textwrap.indent(block.text, "  " * depth) in whole for depth in range(8))
