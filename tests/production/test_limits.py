"""Ten times the usual size, and past the limit, with a cap on the stack's memory and on each request's time."""

import json
import socket
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support.workspace import package_body, refused

MIB = 2**20
MOST_PROCESS_BYTES = 700 * MIB


@pytest.fixture(autouse=True)
def bounded_memory(stack):
    yield
    supervisor = psutil.Process(int((stack.path / "up.lock").read_text()))
    for child in supervisor.children():
        status = Path(f"/proc/{child.pid}/status").read_text().splitlines()
        [peak] = [int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM")]
        assert peak < MOST_PROCESS_BYTES, child.name()


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


def test_arguments_and_results(space):
    tool = space.publish(
        "const { text = '', times = 0 } = input.request.params; return 'x'.repeat(times) || text.length"
    )
    agent = space.agent_with(tool)
    assert agent.call(tool, {"text": "x" * 3 * MIB}, timeout=30)["result"] == 3 * MIB
    assert agent.call(tool, nested(90))["status"] == "succeeded"
    assert len(agent.call(tool, {"times": MIB - 100})["result"]) == MIB - 100
    assert agent.call(tool, {"times": 2 * MIB})["error"]["code"] == "output_exceeded"
    with refused(413):
        agent.call(tool, {"text": "x" * 5 * MIB}, timeout=10)
    with refused(400):
        agent.post("calls/", b'{"tool": "x", "arguments": ' + b"[" * MIB + b"]" * MIB + b"}", timeout=10)


@pytest.mark.parametrize(
    ("path", "size", "with_token"),
    [("/mcp/", 8 * MIB, True), ("/api/v1/workspaces/", 64 * MIB, True), ("/accounts/login/", 2 * MIB, False)],
)
def test_a_body_past_its_limit_is_refused_before_it_is_sent(space, path, size, with_token):
    address, token = urlsplit(space.url), f"Authorization: Bearer {space.token}\r\n" * with_token
    with socket.create_connection((address.hostname, address.port), timeout=5) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{token}Content-Length: {size + 1}\r\n\r\n".encode()
        )
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_packages_and_lists_of_tools(space):
    def body(actions=1, files=0, size=10):
        listed = [{"id": f"a{n}", "description": "Runs.", "inputSchema": {"type": "object"}} for n in range(actions)]
        return package_body(actions=listed) | {"files": {f"data/{n}.txt": "x" * size for n in range(files)}}

    for too_much, limit in [(body(actions=2001), "2000"), (body(files=2001), "2000"), (body(1, 33, MIB), "32")]:
        reply = space.request("POST", "packages/", too_much, timeout=30)
        assert reply.status in (400, 413)
        assert limit in reply.json()["error"]["message"].replace(",", "")
    space.post("packages/", body(actions=300, files=1000, size=20_000), timeout=60)
    agent = space.agent()
    tools = space.post("packages/demo/publish/", timeout=60)["tools"]
    space.post("definitions/", {"agent": agent.subject, "grants": [{"tool": tool} for tool in tools]}, timeout=60)
    assert len(agent.get("tools/")["results"]) == 300
    assert agent.call(tools[-1], {"n": 1})["result"] == {"n": 1}
