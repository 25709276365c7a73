import random
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from runtime.calls.models import Call
from tests.support.visitor import text_of, visitor
from toolcrib.models import Tally
from toolcrib.pages import tallying, usage
from toolcrib.pages.base import Visit


def copies(call, chance, count, *, newest, oldest, **fields):
    """Of a real call, made between that many hours ago."""
    row, made = Call.objects.filter(pk=call["id"]).values().get(), []
    for _ in range(count):
        time = timezone.now() - timedelta(hours=chance.uniform(newest, oldest))
        new = {"id": UUID(int=int(time.timestamp() * 1000) << 80 | chance.getrandbits(80)), "created_at": time}
        status = chance.choice(["succeeded", "failed", "pending_approval", "outcome_unknown"])
        made.append(Call(**row | new | {"status": status, "cpu_us": chance.randrange(10**6)} | fields))
    return made


def shown(space, **query):
    return usage.breakdown(Visit(None, space.person, space.row), usage.Query(days=90, **query))


def test_totals_equal_the_sum_of_the_calls_whatever_has_been_tallied(space, monkeypatch):
    monkeypatch.setattr(tallying, "BATCH", 17)
    chance, tool, member = random.Random(5), space.publish(), space.member("member")
    agents = [space.agent("one"), member.agent("two")]
    for agent in agents:
        space.grant(agent, tool)
    real, calls = [agent.call(tool) for agent in agents], Call.objects.filter(workspace=space.row)

    def check():
        for viewer in (space, member):
            exact = viewer.get("usage/?group_by=agent")["results"]
            page = shown(viewer, measure="cpu_us")
            assert {row["name"]: (row["calls"], row["cpu_us"] / 1000) for row in page["rows"]} == {
                row["agent_name"]: (row["calls"], row["cpu_ms"]) for row in exact
            }
            plotted = sum(sum(series.values.values()) for series in page["chart"]["series"])
            assert round(plotted * 1e6) == page["totals"]["cpu_us"]
        assert shown(space)["totals"]["failures"] == calls.filter(status="failed").count()

    for newest, oldest in [(50, 200), (30, 50), (0, 30)]:
        Call.objects.bulk_create(row for call in real for row in copies(call, chance, 30, newest=newest, oldest=oldest))
        check()
        tallying.catch_up(space.row)
        check()
        calls.filter(status__in=["pending_approval", "outcome_unknown"]).update(status="failed", cpu_us=12345)
        check()
    tallying.catch_up(space.row)
    check()
    assert sum(tally.calls for tally in Tally.objects.filter(workspace=space.row)) > 170


def test_usage_by_turn_and_against_a_budget(space):
    tool, person = space.publish(), visitor(space)
    agent, other = space.agent_with(tool), space.agent("other")
    space.grant(other, tool)
    budget = space.post("budgets/", {"agent": agent.subject, "max_calls": 5, "period": "month"})
    daily = space.post("budgets/", {"max_calls": 40})
    session = space.post("sessions/", {"agent": agent.subject})
    for count in (1, 3):
        space.post(f"sessions/{session['id']}/turns/")
        for _ in range(count):
            space.using(session["token"]).call(tool)
    other.call(tool)
    assert [row["calls"] for row in shown(space, by="turn")["rows"]] == [3, 1]
    path = f"/w/{space.workspace}/usage/"
    for query in ("", f"?budget={daily['id']}"):
        assert "Budget: 40" in text_of(person.get(path + query))
    for query in ("days=1", "by=sender&days=7", "by=tool&measure=cpu_us"):
        assert "Calls<strong>5<" in text_of(person.get(f"{path}?{query}"))
    assert "Calls<strong>4<" in text_of(person.get(f"{path}?budget={budget['id']}"))
    assert "agent has used 4 of 5 calls this month" in text_of(person.get("/admin/"))
    assert person.get(f"{path}?days=100000").status_code == 400
