"""What every request is held to, and the admission of calls."""

import asyncio
import json
import resource
import socket
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from urllib.parse import urlsplit

import pytest
from django.test import RequestFactory

from foundation.errors import Refusal
from runtime.approvals.models import Request
from runtime.calls import backlog
from runtime.calls.api import calls as calls_api
from runtime.calls.lanes import Width
from runtime.calls.models import Call
from tests.production.limits.rows import copy
from tests.production.limits.trials import (
    MIB,
    Boundary,
    boundaries,
    named,
    nested,
    refusal_of,
    sending,
    stated,
    succeeded,
    tries,
)
from tests.support.mcp import mcp_call
from tests.support.workspace import eventually, refused
from toolcrib import front
from workspaces.models import Subject

OTHER_VALUES = 9
LENGTH = "return JSON.stringify(input.request.params).length"


def connection_to(space):
    address = urlsplit(space.url)
    return socket.create_connection((address.hostname, address.port), timeout=20)


def head(path, size, token=None):
    authorization = f"Authorization: Bearer {token}\r\n" if token else ""
    fields = f"Host: localhost\r\n{authorization}Connection: close\r\nContent-Length: {size}\r\n"
    return f"POST {path} HTTP/1.1\r\n{fields}\r\n".encode()


def explaining(arguments):
    def prepare(space, size):
        body = {"subject": agent_of(space).subject, "tool": "pkg:demo:run", "arguments": arguments(size)}
        return sending(space, "grants/explain/", body)

    return prepare


def agent_of(space, source=LENGTH, **keys):
    return space.agent_with(space.publish(source, **keys))


def calling(arguments, **options):
    def prepare(space, size):
        agent, given = agent_of(space), {key: make(size) for key, make in options.items()}
        return lambda: succeeded(agent.call("pkg:demo:run", arguments(size), **given))

    return prepare


def over_mcp(arguments):
    def prepare(space, size):
        agent = agent_of(space)

        def step():
            if (result := mcp_call(agent, "pkg_demo_run", arguments(size))).is_error:
                raise Refusal(result.content[0].text)

        return step

    return prepare


def text_of_size(size):
    return {"a": "x" * (size - len('{"a":""}'))}


def reading_builtins(space, count):
    source = f"for (let n = 0; n < {count}; n++) await gateway.call('gateway_members_list', {{}}); return 1"
    agent = agent_of(space, source, action={"builtins": ["gateway_members_list"]})
    space.grant(agent, "gateway_members_list")
    return lambda: succeeded(agent.call("pkg:demo:run"))


def deciding(space, size):
    tool = space.publish()
    return partial(space.decide, space.agent_with(tool, "ask").call(tool), "reject", reason="x" * size)


def revoking(space, size):
    space.publish()
    return sending(space, "packages/demo/versions/1.0.0/revoke/", {"reason": "x" * size})


def naming(path, method="POST", **more):
    return lambda space, size: sending(space, path, {"name": "x" * size, **more}, method)


NAMES = "The name of a workspace, agent, workflow, session or token"


@boundaries(
    Boundary("Keys and values in any other body", explaining(lambda count: {"a": [0] * (count - OTHER_VALUES)})),
    Boundary("Keys of an object in a field of such a body", explaining(lambda count: dict.fromkeys(named(count)))),
    Boundary("Depth of a JSON body", calling(lambda depth: nested(depth - 1)), far=5),
    Boundary("Arguments", calling(text_of_size), far=1.9),
    Boundary("Arguments", over_mcp(text_of_size), far=1.9),
    Boundary("`Idempotency-Key`", calling(lambda _: {}, headers=lambda size: {"Idempotency-Key": "x" * size})),
    Boundary("Built-in reads in one call", reading_builtins),
    Boundary("A reason or a note", deciding),
    Boundary("A reason or a note", revoking),
    Boundary(NAMES, naming("", "PATCH")),
    Boundary(NAMES, naming("agents/")),
    Boundary(NAMES, naming("workflows/")),
    Boundary(NAMES, lambda space, size: naming("sessions/", agent=space.agent().subject)(space, size)),
    Boundary(NAMES, naming("tokens/")),
    Boundary("The name of a group or channel", naming("groups/")),
    Boundary("The name of a group or channel", naming("channels/", url="json://127.0.0.1:1/")),
)
def test_boundary(stack, boundary):
    boundary.check()


@pytest.mark.parametrize(
    ("path", "limit", "with_token"),
    [
        ("/accounts/login/", *stated("A body sent without a token"), False),
        ("/mcp/", *stated("The body of a call"), True),
        ("/api/v1/workspaces/{}/calls/", *stated("The body of a call"), True),
        ("/api/v1/workspaces/{}/packages/", *stated("Any other body"), True),
    ],
)
def test_a_body_past_its_limit_is_refused_before_it_is_sent(space, path, limit, with_token):
    for size, status in [(limit + 1, 413), (limit + MIB, 413), (limit, None)]:
        with connection_to(space) as connection, connection.makefile("rb") as reply:
            connection.sendall(head(path.format(space.workspace), size, with_token and space.token))
            connection.sendall(b"" if status else b" " * size)
            assert (reply.readline().split()[1] == b"413") == bool(status)
            if status:
                assert str(limit).encode() in reply.read()


@tries("Time to send a body")
def test_a_sender_that_stalls_is_cut_off(stack, monkeypatch, limit):
    assert limit == front.BODY_SECONDS
    monkeypatch.setattr(front, "BODY_SECONDS", 0.05)
    sent = asyncio.Queue()
    scope = {"type": "http", "method": "POST", "path": "/mcp/", "headers": [(b"content-length", b"9")]}
    asyncio.run(front.Front()(scope, asyncio.Event().wait, sent.put))
    assert sent.get_nowait()["status"] == 408


@tries("Bodies on their way to one web process")
def test_senders_that_stall_cant_fill_the_memory(space, limit):
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    agent, large = agent_of(space), text_of_size(MIB)
    with ExitStack() as stalled:
        for _ in range(5 * limit // MIB):
            with suppress(ConnectionError):
                stalled.enter_context(connection_to(space)).sendall(head("/mcp/", 2 * MIB) + bytes(MIB))
        with refused(429, "overloaded", str(limit)):
            agent.call("pkg:demo:run", text_of_size(2 * MIB))
        succeeded(agent.call("pkg:demo:run"))
    eventually(lambda: agent.request("POST", "calls/", {"tool": "pkg:demo:run", "arguments": large}).status == 200)


@tries("An `X-Request-Id`", "least most")
def test_a_request_id_of_another_length_is_replaced(space, least, most):
    for size in (least - 1, least, most, most + 1, most * 10):
        kept = space.request("GET", "", headers={"X-Request-Id": "x" * size}).headers["X-Request-Id"]
        assert (kept == "x" * size) == (least <= size <= most)


@tries("Items on a page of a list")
def test_a_list_comes_in_pages(space, limit):
    copy(Subject.objects.get(pk=space.agent().subject.partition(":")[2]), 3 * limit)
    assert len(space.get(f"agents/?limit={limit * 1000}")["results"]) == limit
    assert len(space.all(f"agents/?limit={limit}")) == 3 * limit + 1


@tries("`wait`")
def test_a_longer_wait_counts_as_the_longest(space, limit):
    assert calls_api._seconds(RequestFactory().get(f"/?wait={limit * 10}"), 0) == limit
    agent = agent_of(space)
    call = agent.post(f"calls/?wait={limit * 10}", {"tool": "pkg:demo:run"})
    said = mcp_call(agent, "gateway_calls_get", {"callId": call["id"], "wait": limit + 1})
    assert said.is_error and str(limit) in said.content[0].text


@tries("Calls queued in a workspace")
def test_a_full_queue_turns_away_only_its_own_workspace(space, outsider, limit):
    agent, other = agent_of(space), agent_of(outsider)
    call = Call.objects.get(pk=agent.call("pkg:demo:run")["id"])
    waiting = {"status": "'queued'", "due_at": "now() + interval '1 day'", "started_at": "NULL", "finished_at": "NULL"}
    copy(call, limit - 1, **waiting)
    backlog.measure()
    assert not backlog.is_full(call.workspace_id)
    copy(call, 1, **waiting)
    eventually(lambda: agent.request("POST", "calls/", {"tool": "pkg:demo:run"}).status == 429)
    with refused(429, "overloaded", str(limit)):
        agent.call("pkg:demo:run")
    succeeded(other.call("pkg:demo:run"))


@tries("Calls of one subject that wait for people")
def test_a_subject_cant_bury_its_approvers(space, limit):
    agent = space.agent_with(tool := space.publish(), "ask")
    copy(Request.objects.get(pk=agent.call(tool)["approval_id"]), limit - 2, call="uuidv7()")
    assert agent.call(tool, {"n": 1})["status"] == "pending_approval"
    with refused(429, "overloaded", str(limit)):
        agent.call(tool, {"n": 2})
    assert space.agent_with(tool, "ask").call(tool)["status"] == "pending_approval"


@tries("Calls of one workspace that a worker runs at once")
def test_calls_past_a_workers_width_stay_queued_and_then_run(space, upstream, limit):
    assert limit == Width.WAITING
    agent, release, workers = agent_of(space, f"await fetch('{upstream.url}'); return 1"), threading.Event(), 2
    upstream.reply = lambda request: release.wait(25)
    calls = [agent.post("calls/?wait=0", {"tool": "pkg:demo:run"}) for _ in range(2 * limit + 30)]
    eventually(lambda: len(upstream.received) >= limit)
    time.sleep(1)
    assert len(upstream.received) <= workers * (limit + Width.UNKNOWN)
    release.set()
    assert {agent.outcome(call)["status"] for call in calls} == {"succeeded"}


@pytest.mark.parametrize(
    ("path", "start", "item", "end", "size", "saying"),
    [
        ("plan/", '{"agents":[', "{}", "]}", 60 * MIB, "keys and values"),
        ("apply/", '{"agents":[', json.dumps({"grants": [{"tool": "a"}] * 2000}), "]}", 7 * MIB, "entries"),
        ("packages/", '{"manifest":{"actions":[', '""', "]}}", 60 * MIB, "keys and values"),
        ("calls/", '{"tool":"pkg:demo:run","arguments":{"a":[', "[[]]", "]}}", 8 * MIB - 100, "arguments are larger"),
    ],
    ids=["plan", "apply", "packages", "calls"],
)
def test_a_body_of_very_many_small_values_is_refused_quickly(space, path, start, item, end, size, saying):
    body = (start + (item + ",") * (size // (len(item) + 1) - 1) + item + end).encode()
    agent = agent_of(space)
    assert saying in refusal_of(space, partial((agent if path == "calls/" else space).post, path, body))
