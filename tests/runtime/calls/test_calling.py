import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.workspace import ECHO, eventually, posting_to, refused

TEXT = {"inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}, "additionalProperties": False}}


def test_a_granted_call_runs_and_every_step_is_in_the_log(space, upstream):
    tool = space.publish(posting_to(upstream))
    agent = space.agent_with(tool)
    for _ in range(2):  # The second is admitted from the cache.
        call = agent.call(tool, {"text": "hi"})
        assert (call["status"], call["result"], call["error"]) == ("succeeded", {"echo": '{"text":"hi"}'}, None)
        assert (call["tool"], call["version"]) == ("pkg:demo:run", "1.0.0")
        assert min(call["usage"].values()) > 0
        assert agent.outcome(call, wait=0) == call
        requested, started, finished = space.events(call=call["id"])
        assert (requested["type"], requested["actor"]) == ("call.requested", agent.subject)
        assert (requested["data"]["digest"], requested["data"]["person"]) == (call["digest"], space.subject)
        assert started["type"] == "call.started"
        assert (finished["data"]["status"], finished["data"]["digest"]) == ("succeeded", call["digest"])
        [request] = finished["data"]["requests"]
        assert (request["method"], request["status"], finished["details"]) == ("POST", 200, {"paths": ["/effect"]})


def test_an_ungranted_and_an_unknown_tool_differ_only_in_the_log(space):
    tool, agent = space.publish(), space.agent()
    replies = [agent.request("POST", "calls/", {"tool": name}) for name in (tool, "pkg:none:such", "\0\ud800")]
    assert {(reply.status, reply.data) for reply in replies} == {(403, replies[0].data)}
    reasons = [event["data"]["reason"] for event in space.events(type="call.denied")]
    assert reasons == ["no_grant", "unknown_tool", "unknown_tool"]


def test_an_owner_needs_a_grant_too(space):
    with refused(403, "not_permitted"):
        space.call(space.publish())


def test_bad_arguments_are_refused_before_any_code_runs(space, upstream):
    tool = space.publish(posting_to(upstream), action=TEXT)
    agent = space.agent_with(tool)
    agent.call(tool, {"text": "fine"})
    for arguments, cause in [({"text": 1}, "arguments.text"), ({"txet": ""}, "txet"), ([], "object")]:
        with refused(400, "invalid_arguments", cause):
            agent.call(tool, arguments)
    assert len(upstream.received) == 1
    assert len(space.events(type="call.denied")) == 3


def test_every_spelling_names_the_tool(space, outsider):
    agent = space.agent_with(space.publish())
    [listed] = agent.get("tools/")["results"]
    assert listed["id"] == f"pkg:{space.workspace}:demo:run"
    assert {agent.call(listed[key])["status"] for key in ("id", "name", "mcp_name")} == {"succeeded"}
    with refused(403):
        agent.call(f"pkg:{outsider.workspace}:demo:run")


@pytest.mark.parametrize("revoked", ["grant", "token", "agent"])
def test_a_revocation_applies_to_the_very_next_call(space, revoked):
    tool, agent = space.publish(), space.agent()
    grant = space.grant(agent, tool)
    assert [agent.call(tool)["status"] for _ in range(2)] == ["succeeded"] * 2
    ids = {"grant": grant["id"], "token": agent.get("/api/v1/me/")["token_id"], "agent": agent.subject.split(":")[1]}
    space.delete(f"{revoked}s/{ids[revoked]}/")
    with refused(403 if revoked == "grant" else 401):
        agent.call(tool)


@pytest.mark.parametrize(
    ("source", "limits", "code"),
    [
        ("throw new Error('boom')", {}, "tool_error"),
        ("return { ok: false, error: 'no' }", {}, "tool_error"),
        ("for (;;);", {"cpuMs": 100}, "cpu_exceeded"),
        ("await new Promise(done => setTimeout(done, 60000))", {"wallMs": 200}, "wall_time_exceeded"),
        ("const all = []; for (;;) all.push(new Uint8Array(1 << 20).fill(1));", {"memoryMb": 16}, "memory_exceeded"),
        ("return 'x'.repeat(5000)", {"outputBytes": 1000}, "output_exceeded"),
        ("await fetch('http://' + '127.0.0.1:9/')", {}, "egress_denied"),
    ],
)
def test_a_failure_has_its_code_and_its_usage(space, source, limits, code):
    tool = space.publish(source, limits=limits)
    call = space.agent_with(tool).call(tool)
    assert (call["status"], call["error"]["code"], call["result"]) == ("failed", code, None)
    assert call["usage"]["wall_ms"] > 0


def test_a_result_that_does_not_fit_its_schema_fails(space):
    tool = space.publish(
        "return { total: 'many' }", action={"outputSchema": {"properties": {"total": {"type": "number"}}}}
    )
    error = space.agent_with(tool).call(tool)["error"]
    assert error["code"] == "invalid_result"
    assert "result.total" in error["message"]


def test_a_call_cut_off_in_an_unanswered_change_is_unknown(space, upstream):
    release = threading.Event()
    upstream.reply = lambda request: release.wait(10)
    tool = space.publish(posting_to(upstream), limits={"wallMs": 500})
    call = space.agent_with(tool).call(tool)
    release.set()
    assert (call["status"], len(upstream.received)) == ("outcome_unknown", 1)


def test_nothing_survives_from_one_call_to_the_next(space):
    tool = space.publish("globalThis.count = (globalThis.count ?? 0) + 1; return count;")
    agent = space.agent_with(tool)
    assert [agent.call(tool)["result"] for _ in range(5)] == [1] * 5


def test_concurrent_calls_each_get_their_own_result(space):
    tool = space.publish()
    agent = space.agent_with(tool)
    with ThreadPoolExecutor(16) as threads:
        results = list(threads.map(lambda number: agent.call(tool, {"n": number})["result"], range(100)))
    assert results == [{"n": number} for number in range(100)]
    assert len(space.events(type="call.started")) == 100


def test_json_passes_through_unharmed_or_is_refused(space):
    tool = space.publish(ECHO)
    agent = space.agent_with(tool)
    arguments = {"big": 2**70 + 1, "nul": "a\0b", "scripts": "עברית 日本語 🙂", "z": 1.5, "a": None}
    call = agent.call(tool, arguments)
    assert json.dumps(agent.outcome(call)["result"]) == json.dumps(call["result"]) == json.dumps(arguments)
    with refused(400, "invalid_arguments", "surrogate"):
        agent.call(tool, {"half": "\ud800"})
    for text, cause in [(b"1e999", "out of range"), (b"NaN", "NaN"), (b"[" * 200 + b"]" * 200, "nested")]:
        with refused(400, saying=cause):
            agent.post("calls/", b'{"tool": "pkg:demo:run", "arguments": {"a": %s}}' % text)


def test_large_arguments_pass_and_larger_ones_are_refused(space):
    tool = space.publish("return input.request.params.text.length")
    agent = space.agent_with(tool)
    assert agent.call(tool, {"text": "x" * 3_000_000})["result"] == 3_000_000
    with refused(413, "too_large"):
        agent.call(tool, {"text": "x" * 5_000_000})


def test_an_idempotency_key_gives_one_call_even_in_a_race(space, upstream):
    tool = space.publish(posting_to(upstream))
    agent, key = space.agent_with(tool), {"Idempotency-Key": "order-1"}
    agent.call(tool)
    with ThreadPoolExecutor(8) as threads:
        calls = list(threads.map(lambda _: agent.call(tool, {"a": 1, "b": 2}, headers=key), range(8)))
    calls.append(agent.call(tool, {"b": 2, "a": 1}, headers=key))
    assert {(call["id"], call["status"]) for call in calls} == {(calls[0]["id"], "succeeded")}
    assert len(upstream.received) == 2
    with refused(409, "idempotency_conflict"):
        agent.call(tool, {"a": 2}, headers=key)
    assert space.agent_with(tool).call(tool, {"a": 2}, headers=key)["status"] == "succeeded"


def test_a_call_is_seen_by_its_caller_and_the_owner_alone(space, outsider):
    tool = space.publish()
    call = space.agent_with(tool).call(tool, {"n": 1})
    assert space.outcome(call)["result"] == {"n": 1}
    assert [listed["id"] for listed in space.get("calls/")["results"]] == [call["id"]]
    for other in (space.agent(), space.member("member"), outsider, space.using(outsider.token)):
        with refused(404):
            other.outcome(call, wait=0)


def test_the_list_of_tools_follows_every_change_at_once(space):
    tool, agent = space.publish(), space.agent()

    def listed():
        return [each["name"] for each in agent.get("tools/")["results"]]

    assert listed() == []
    grant = space.grant(agent, tool)
    assert listed() == listed() == [tool]
    space.delete(f"grants/{grant['id']}/")
    assert listed() == []
    space.grant(agent, tool, expires_at=(datetime.now(UTC) + timedelta(seconds=1.5)).isoformat())
    assert eventually(lambda: not listed())
    with refused(403):
        agent.call(tool)


def test_a_forgotten_slash_is_refused_and_not_redirected(space):
    with refused(404, saying="slash"):
        space.post("calls", {"tool": "any"})


def test_a_wait_that_runs_out_tells_how_the_call_stands(space):
    tool = space.publish("await new Promise(done => setTimeout(done, 25000))")
    agent = space.agent_with(tool)
    assert eventually(lambda: agent.post("calls/?wait=0.5", {"tool": tool})["status"] == "running")
    for call in agent.get("calls/")["results"]:
        agent.post(f"calls/{call['id']}/cancel/")
