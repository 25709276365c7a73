import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.manifest import Workflow
from runtime.jobs.polling import pause_before_next
from tests.support.workspace import eventually, refused

WORKFLOW = {
    "start": "start",
    "poll": "poll",
    "taskId": "/id",
    "state": "/state",
    "result": "/output",
    "receipt": "/receipt",
    "succeeded": ["done"],
    "failed": ["broken"],
    "intervalSeconds": 0.05,
}


class Provider:
    def __init__(self, upstream):
        self.upstream = upstream
        self.replies = {
            "/start": lambda: {"id": "task-1", "receipt": {"charged": 5}},
            "/poll": lambda: {"state": "done" if self.count("/poll") > 2 else "busy", "output": {"url": "a"}},
            "/finalize": lambda: {"output": {"url": "final"}, "receipt": {"charged": 6}},
        }
        upstream.reply = lambda request: self.replies[request.path]()

    def count(self, path):
        return sum(request.path == path for request in self.upstream.received)

    def agent(self, space, limits=None, **workflow):
        source = f"""const {{ action, params, context }} = input.request;
            const body = JSON.stringify({{ ...params, callId: context.callId }});
            const reply = await fetch("{self.upstream.url}/" + action, {{ method: "POST", body }});
            if (!reply.ok) throw new Error("The provider answered " + reply.status);
            return await reply.json();"""
        actions = [{"id": "render", "workflow": WORKFLOW | workflow}]
        actions += [{"id": name, "private": True} for name in ("start", "poll", "finalize")]
        return space.agent_with(space.publish(source, actions=actions, limits=limits or {}))


@pytest.fixture
def provider(upstream):
    return Provider(upstream)


def test_a_job_returns_at_once_is_polled_and_keeps_its_receipt(space, provider):
    agent = provider.agent(space)
    call = agent.call("pkg:demo:render", {"scene": 1})
    assert call["status"] == "queued"
    assert agent.outcome(call)["result"] == {"url": "a"}
    job = agent.get(f"jobs/{call['id']}/")
    assert [job[key] for key in ("task_id", "state", "receipt", "polls")] == ["task-1", "done", {"charged": 5}, 3]
    assert [each["id"] for each in space.get("jobs/")["results"]] == [call["id"]]
    sent = [request.json() for request in provider.upstream.received]
    assert sent == [{"scene": 1, "callId": call["id"]}, *[{"taskId": "task-1", "callId": call["id"]}] * 3]
    assert space.event_types(call) == [
        "call.requested",
        "call.started",
        "job.started",
        *["job.polled"] * 3,
        "call.finished",
    ]
    with refused(403):
        agent.call("pkg:demo:start")


def test_finalize_runs_once_and_gives_the_result(space, provider):
    agent = provider.agent(space, finalize="finalize")
    call = agent.call("pkg:demo:render")
    assert (agent.outcome(call)["result"], provider.count("/finalize")) == ({"url": "final"}, 1)
    assert agent.get(f"jobs/{call['id']}/")["receipt"] == {"charged": 6}


def test_a_failed_poll_is_retried(space, provider):
    provider.replies["/poll"] = lambda: (503, {}) if provider.count("/poll") < 3 else {"state": "done", "output": 1}
    agent = provider.agent(space)
    assert agent.outcome(agent.call("pkg:demo:render"))["result"] == 1


@pytest.mark.parametrize(
    ("state", "bounds", "status"),
    [("broken", {}, "failed"), ("busy", {"maxPolls": 2}, "expired"), ("busy", {"deadlineSeconds": 0.5}, "expired")],
)
def test_polling_is_bounded(space, provider, state, bounds, status):
    provider.replies["/poll"] = lambda: {"state": state}
    agent = provider.agent(space, **bounds)
    call = agent.call("pkg:demo:render")
    assert agent.outcome(call)["status"] == status
    job = agent.get(f"jobs/{call['id']}/")
    assert (job["task_id"], job["next_poll_at"]) == ("task-1", None)
    assert provider.count("/poll") <= bounds.get("maxPolls", 4)


@pytest.mark.parametrize(("how", "status"), [("cancel", "cancelled"), ("revoke", "failed")])
def test_a_job_can_be_stopped(space, provider, how, status):
    provider.replies["/poll"] = lambda: {"state": "busy"}
    agent = provider.agent(space)
    call = agent.call("pkg:demo:render")
    eventually(lambda: provider.count("/poll"))
    if how == "cancel":
        agent.post(f"jobs/{call['id']}/cancel/")
    else:
        space.delete(f"grants/{space.get('grants/')['results'][0]['id']}/")
    assert agent.outcome(call)["status"] == status
    assert agent.get(f"jobs/{call['id']}/")["next_poll_at"] is None


@pytest.mark.parametrize(
    ("reply", "status"), [((402, {}), "failed"), ((500, {}), "outcome_unknown"), ({}, "outcome_unknown")]
)
def test_a_start_that_gives_no_id_is_unknown_unless_plainly_refused(space, provider, reply, status):
    provider.replies["/start"] = lambda: reply
    agent = provider.agent(space)
    assert agent.outcome(agent.call("pkg:demo:render"))["status"] == status


def test_an_unknown_start_is_not_replayed_and_can_be_resolved_with_the_providers_id(space, provider):
    release = threading.Event()
    provider.replies["/start"] = lambda: release.wait(10)
    agent = provider.agent(space, {"wallMs": 700})
    call = agent.call("pkg:demo:render", {"scene": 1})
    assert agent.outcome(call)["status"] == "outcome_unknown"
    release.set()

    again = agent.call("pkg:demo:render", {"scene": 1})
    assert again["status"] == "pending_approval"
    assert call["id"] in space.get(f"approvals/{again['approval_id']}/")["note"]

    with refused(403):
        agent.post(f"jobs/{call['id']}/resolve/", {"task_id": "found-9"})
    space.post(f"jobs/{call['id']}/resolve/", {"task_id": "found-9", "note": "From the invoice."})
    assert agent.outcome(call)["status"] == "succeeded"
    assert (provider.count("/start"), provider.upstream.received[-1].json()["taskId"]) == (1, "found-9")
    assert space.events(type="job.attached")[0]["actor"] == space.subject


def test_an_ordinary_call_follows_the_same_rule_until_it_is_closed(space, upstream):
    release = threading.Event()
    upstream.reply = lambda request: release.wait(10)
    source = f'await fetch("{upstream.url}", {{ method: "POST" }}); return 1;'
    tool = space.publish(source, limits={"wallMs": 700})
    agent = space.agent_with(tool)
    call = agent.call(tool)
    release.set()
    again = agent.call(tool)
    assert (call["status"], again["status"]) == ("outcome_unknown", "pending_approval")
    assert agent.call(tool, {"another": "request"})["status"] == "succeeded"
    space.decide(again, "reject")
    space.post(f"calls/{call['id']}/resolve/", {"note": "It never arrived."})
    assert agent.call(tool)["status"] == "succeeded"
    with refused(409):
        space.post(f"calls/{call['id']}/resolve/", {"note": "Again."})


@given(st.floats(0.01, 3600), st.integers(0, 10**6), st.integers(0, 10))
def test_pauses_grow_and_are_bounded(interval, polls, failures):
    workflow = Workflow(start="a", poll="b", task_id="", state="", succeeded=("c",), interval_seconds=interval)
    pause = pause_before_next(workflow, polls, failures)
    assert interval <= pause <= 8 * interval + 300
    assert pause <= min(
        pause_before_next(workflow, polls + 1, failures), pause_before_next(workflow, polls, failures + 1)
    )
