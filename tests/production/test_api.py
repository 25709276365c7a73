"""Schemathesis, against the OpenAPI description."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.workspace import package_body

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# These take an address or source code. They get a workspace in which nothing is called, so nothing is ever sent.
SENDING = r"^POST .*/(channels|webhooks|packages)/$|^PUT .*/packages/\{id\}/$"
# These can end the token's own access, so they get a workspace of their own.
LOCKING = r"^(DELETE|PUT) .*/(tokens|members)/|^PATCH .*\{slug\}/$"


@pytest.fixture(scope="session")
def schemathesis(request):
    folder = request.config.cache.mkdir("schemathesis")
    if not (folder / "bin/schemathesis").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "schemathesis==4.32.5"], check=True)
    return folder / "bin/schemathesis"


@pytest.fixture
def fuzz(space, schemathesis, tmp_path):
    def run(real, *chosen):
        hooks = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schemathesis_hooks.py"))}
        (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.slug" = "{space.workspace}"\n')
        done = subprocess.run(
            [
                *(
                    schemathesis,
                    "run",
                    f"{space.url}/api/v1/schema/",
                    "--header",
                    f"Authorization: Bearer {space.token}",
                ),
                *("--checks", CHECKS, "--phases", "coverage,fuzzing", "--max-examples", "10", "--seed", "1", *chosen),
                *("--request-timeout", "60"),  # Some generated bodies are as large as the description allows.
                *("--suppress-health-check", "all", "--max-redirects", "0", "--continue-on-failure", "--no-shrink"),
            ],
            cwd=tmp_path,
            env=os.environ | hooks | {"REAL_OBJECTS": json.dumps(real)},
            check=False,
        )
        assert done.returncode == 0

    return run


@pytest.mark.parametrize("locking", [False, True])
def test_no_request_gets_a_fault_or_an_undescribed_reply(space, fuzz, locking):
    tool = space.publish(auth={"secrets": [{"name": "key"}]})
    space.grant(space, tool)
    call, agent = space.call(tool), space.agent_with(tool, "ask")
    agent.call(tool)
    space.member("approver")
    space.post("groups/", {"name": "Finance", "members": []})
    session = space.post("sessions/", {"agent": agent.subject})
    lists = ("agents", "approvals", "calls", "grants", "groups", "sessions", "descriptors", "audit/events")
    real = {f"{name}/": each["id"] for name in lists for each in space.get(f"{name}/")["results"][:1]}
    real |= {"packages/": "demo", "instances/": "demo", "audit/receipts/": call["id"], "session_id": session["id"]}
    real |= {"tool": tool, "subject": agent.subject, "agent": agent.subject, "package": "demo", "action": "run"}
    chosen = ["--include-name-regex", LOCKING] if locking else ["--exclude-name-regex", f"{SENDING}|{LOCKING}"]
    fuzz(real, *chosen)
    if not locking:
        assert len(space.all("agents/")) > 2, "it never got past authentication"


def test_nor_does_one_that_gives_an_address_or_source_code(space, fuzz, upstream):
    space.post("packages/", package_body())
    fuzz({"packages/": "demo", "subject": space.subject, "loopback": upstream.host}, "--include-name-regex", SENDING)
    assert space.all("channels/") and space.all("webhooks/") and len(space.all("packages/")) > 1
    assert space.all("calls/") == upstream.received == []
