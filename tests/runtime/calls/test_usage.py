import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.calls.budgets import period_end, period_start
from runtime.calls.models import Period, Spending
from tests.support.workspace import eventually, posting_to, refused

READER = {"builtins": ["gateway_members_list", "gateway_calls_list", "gateway_usage_get", "gateway_tools_list"]}
BRIDGE = "return await gateway.call(input.request.params.name, {})"


def statuses(agent, tool, count):
    with ThreadPoolExecutor(12) as threads:
        replies = list(
            threads.map(lambda n: agent.request("POST", "calls/", {"tool": tool, "arguments": {"n": n}}), range(count))
        )
    for reply in replies:
        if reply.status == 429:
            assert reply.json()["error"]["code"] == "budget_exceeded"
            assert int(reply.headers["Retry-After"]) >= 1
    return Counter(reply.status for reply in replies)


def test_totals_equal_the_sum_of_the_calls_however_they_are_grouped(space):
    tools = [space.publish(), space.publish("throw 1", "failing"), space.publish(BRIDGE, "reader", action=READER)]
    agents = [space.agent(name) for name in ("first", "second")]
    for agent in agents:
        for tool in tools:
            space.grant(agent, tool)
            agent.call(tool, {"name": "gateway_members_list"})
    calls = space.get("calls/")["results"]
    assert len(calls) == 8  # With the two nested ones.
    for query in (
        "",
        "group_by=agent",
        "group_by=session,turn,sender&interval=hour",
        "group_by=version&group_by=status",
    ):
        summary = space.get(f"usage/?{query}")
        assert summary["totals"]["calls"] == sum(row["calls"] for row in summary["results"]) == 8
        for key in ("cpu_ms", "wall_ms", "network_bytes"):
            expected = pytest.approx(sum(call["usage"][key] for call in calls))
            assert summary["totals"][key] == expected
            assert sum(row[key] for row in summary["results"]) == expected
    assert {row["agent_name"]: row["calls"] for row in space.get("usage/?group_by=agent")["results"]} == {
        "first": 4,
        "second": 4,
    }
    assert agents[0].get("usage/")["totals"]["calls"] == 4
    assert space.member("member").get("usage/")["totals"]["calls"] == 0
    assert space.get("usage/?since=2999-01-01T00:00:00Z")["totals"]["calls"] == 0
    with refused(400, saying="group_by"):
        space.get("usage/?group_by=colour")


def test_a_sessions_calls_belong_to_its_turn_and_sender(space):
    tool = space.publish()
    agent = space.agent_with(tool)
    session = space.post("sessions/", {"agent": agent.subject})
    turn = space.post(f"sessions/{session['id']}/turns/")
    space.using(session["token"]).call(tool)
    [row] = space.get("usage/?group_by=agent,session,turn,sender")["results"]
    assert [row[key] for key in ("agent", "session", "turn", "sender")] == [
        agent.subject,
        session["subject"],
        turn["id"],
        space.subject,
    ]


@pytest.mark.parametrize("scope", ["workspace", "agent", "tool"])
def test_a_budget_of_calls_holds_under_concurrent_load(space, scope):
    tool, other_tool = space.publish(), space.publish(package="other")
    agent = space.agent_with(tool)
    agent.call(tool)
    narrowed = {"workspace": {}, "agent": {"agent": agent.subject}, "tool": {"tool": tool}}[scope]
    budget = space.post("budgets/", {"max_calls": 10, "period": "month", **narrowed})
    assert statuses(agent, tool, 24) == {200: 9, 429: 15}
    assert statuses(space.agent_with(other_tool), other_tool, 1) == {429 if scope == "workspace" else 200: 1}
    space.delete(f"budgets/{budget['id']}/")
    assert statuses(agent, tool, 1) == {200: 1}


def test_overlapping_budgets_count_every_call_once_and_start_again_with_their_period(space):
    tool = space.publish()
    agent = space.agent_with(tool)
    space.post("budgets/", {"max_calls": 1000, "period": "month"})
    own = space.post("budgets/", {"max_calls": 90, "period": "month", "agent": agent.subject})
    keyed = {"Idempotency-Key": "once"}
    assert len({agent.post("calls/", {"tool": tool, "arguments": {}}, headers=keyed)["id"] for _ in range(3)}) == 1
    assert statuses(agent, tool, 120) == {200: 89, 429: 31}
    assert [budget["used"]["calls"] for budget in space.all("budgets/")] == [90, 90]
    Spending.objects.filter(budget=own["id"]).update(since=datetime(2020, 1, 1, tzinfo=UTC), calls=3)
    assert statuses(agent, tool, 5) == {200: 5}
    assert sorted(budget["used"]["calls"] for budget in space.all("budgets/")) == [5, 95]


def test_a_budget_of_cpu_is_overshot_by_at_most_one_call(space):
    tool = space.publish("for (;;);", limits={"cpuMs": 100})
    agent = space.agent_with(tool)
    space.post("budgets/", {"max_cpu_seconds": 0.25, "period": "month"})
    statuses(agent, tool, 12)
    eventually(lambda: statuses(agent, tool, 1)[429])
    assert 2 <= space.get("usage/")["totals"]["calls"] <= 3
    assert space.get("budgets/")["results"][0]["used"]["cpu_seconds"] * 1000 == pytest.approx(
        space.get("usage/")["totals"]["cpu_ms"]
    )


def test_a_budget_of_concurrency_holds_for_new_and_for_approved_calls(space, upstream):
    release = threading.Event()
    upstream.reply = lambda request: release.wait(20)
    tool = space.publish(posting_to(upstream))
    agent, asker = space.agent_with(tool), space.agent_with(tool, "ask")
    space.post("budgets/", {"max_concurrent": 2})
    for n in range(2):
        agent.post("calls/?wait=0", {"tool": tool, "arguments": {"n": n}})
    assert statuses(agent, tool, 5) == {429: 5}
    approved = asker.call(tool)
    space.decide(approved)
    assert asker.outcome(approved, wait=0.5)["status"] == "queued"
    release.set()
    assert asker.outcome(approved)["status"] == "succeeded"


@given(st.sampled_from(Period.values), st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)))
def test_periods_tile_time(period, time):
    start, end = period_start(period, time), period_end(period, time)
    assert start <= time < end == period_start(period, end)
    assert period_start(period, end - datetime.resolution) == start


def test_a_tool_reads_only_what_it_declares_as_the_responsible_person(space):
    tool = space.publish(BRIDGE, action=READER)
    member = space.member("member")
    theirs, owners = member.agent(), space.agent_with(tool)
    space.grant(theirs, tool)
    for name in READER["builtins"]:
        assert owners.call(tool, {"name": name})["status"] == "succeeded"
    assert len(theirs.call(tool, {"name": "gateway_calls_list"})["result"]["calls"]) == 2
    assert theirs.call(tool, {"name": "gateway_usage_get"})["result"]["totals"]["calls"] == 4
    for name in ("gateway_capability_packages_publish", tool):
        assert "not a read-only built-in" in theirs.call(tool, {"name": name})["error"]["message"]
    space.grant(theirs, "gateway_members_list", "deny")
    assert theirs.call(tool, {"name": "gateway_members_list"})["status"] == "failed"


def test_nested_calls_are_counted(space):
    tool = space.publish("for (;;) await gateway.call('gateway_members_list', {});", action=READER)
    assert "at most 50" in space.agent_with(tool).call(tool)["error"]["message"]
    assert space.get("usage/")["totals"]["calls"] == 51
