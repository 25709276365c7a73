import threading

import pytest

from tests.support.libsql import LibSql
from tests.support.upstream import Upstream
from tests.support.workspace import eventually
from toolcrib.demo.publishing import publish_example

CHANGE = {"kind": "ticket.create", "preview": {"title": "Open a ticket"}, "request": {"title": "Späť", "team": "a"}}


class Package:
    def __init__(self, space, storage, provider):
        self.space, self.agent = space, space.agent()
        secrets = {"storage_api_url": storage.url, "storage_api_token": "storage-token-1"}
        secrets |= {"provider_api_url": provider.url, "provider_api_token": "provider-token-1"}
        for tool in publish_example(space, "staged-mutations-libsql", secrets)["tools"]:
            space.grant(self.agent, tool, "ask" if tool.endswith(("commit", "discard")) else "allow")

    def call(self, action, arguments=None):
        return self.agent.call(f"pkg:staged-mutations-example:mutation.{action}", arguments)

    def approved(self, action, change):
        call = self.call(action, {"id": change["id"]})
        self.space.decide(call)
        return self.agent.outcome(call)


@pytest.fixture
def storage():
    with Upstream() as server:
        server.reply = LibSql("storage-token-1")
        yield server


@pytest.fixture
def package(space, storage, upstream):
    return Package(space, storage, upstream)


def test_the_approver_sees_the_preview_and_what_was_approved_is_sent_once(space, package, upstream):
    change = package.call("stage", CHANGE)["result"]
    assert package.call("list")["result"] == {"mutations": [change]}
    call = package.call("commit", {"id": change["id"]})
    shown = space.get(f"approvals/{call['approval_id']}/")["preview"]["result"]
    assert (shown["preview"], shown["request"], upstream.received) == (CHANGE["preview"], CHANGE["request"], [])
    space.decide(call)
    assert package.agent.outcome(call)["result"]["status"] == "committed"
    assert package.approved("commit", change)["result"]["status"] == "committed"
    [sent] = upstream.received
    assert (sent.path, sent.json(), sent.headers["authorization"]) == (
        "/ticket.create",
        CHANGE["request"],
        "Bearer provider-token-1",
    )
    assert package.call("list")["result"] == {"mutations": []}


def test_a_change_altered_in_storage_is_never_sent(space, package, storage, upstream):
    change = package.call("stage", CHANGE)["result"]
    call = package.call("commit", {"id": change["id"]})
    storage.reply.database.execute("""UPDATE mutations SET request = '{"title":"Other"}'""")
    space.decide(call)
    assert "altered" in package.agent.outcome(call)["error"]["message"]
    assert upstream.received == []


def test_a_claim_is_exclusive_until_its_lease_ends_and_attempts_share_a_key(space, package, storage, upstream):
    release = threading.Event()
    upstream.reply = lambda request: (500, release.wait(20)) if len(upstream.received) == 1 else {"id": 1}
    change = package.call("stage", CHANGE)["result"]
    first = package.call("commit", {"id": change["id"]})
    space.decide(first)
    eventually(lambda: upstream.received)
    assert "holds" in package.approved("discard", change)["error"]["message"]
    release.set()
    assert package.agent.outcome(first)["status"] == "failed"
    assert "holds" in package.approved("commit", change)["error"]["message"]
    storage.reply.database.execute("UPDATE mutations SET claimed_until = claimed_until - 60")
    assert package.approved("commit", change)["status"] == "succeeded"
    assert len({sent.headers["idempotency-key"] for sent in upstream.received}) == 1 < len(upstream.received)


def test_a_discarded_change_cannot_be_committed(package, upstream):
    change = package.call("stage", CHANGE)["result"]
    assert package.approved("discard", change)["result"]["status"] == "discarded"
    assert (package.approved("commit", change)["status"], upstream.received) == ("failed", [])


def test_workspaces_that_share_a_database_see_nothing_of_each_other(package, outsider, storage, upstream):
    change = package.call("stage", CHANGE)["result"]
    other = Package(outsider, storage, upstream)
    assert other.call("list")["result"] == {"mutations": []}
    assert {other.approved(action, change)["status"] for action in ("commit", "discard")} == {"failed"}
    assert all("workspace_id" in statement for statement in storage.reply.statements)
    assert upstream.received == []
