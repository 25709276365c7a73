"""Grants, their terms and their explanation, through the API."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.workspace import refused

REFUND = {"inputSchema": {"type": "object", "properties": {"region": {}}}, "scopeFields": ["region"]}


def outcome(caller, tool, **arguments):
    response = caller.request("POST", "calls/", {"tool": tool, "arguments": arguments}).json()
    return response.get("status") or response["error"]["code"]


@pytest.mark.parametrize(
    ("keys", "mode"),
    [
        ({}, "allow"),
        ({"network": {"hosts": ["example.com"]}}, "ask"),
        ({"network": {"hosts": ["example.com"]}, "action": {"readOnlyHint": True}}, "allow"),
    ],
)
def test_the_default_mode_asks_only_if_the_tool_can_change_something(space, keys, mode):
    assert space.post("grants/", {"subject": space.subject, "tool": space.publish(**keys)})["mode"] == mode


def test_small_refunds_are_allowed_and_large_ones_ask(space):
    tool = space.publish(action=REFUND)
    agent = space.agent_with(tool, "allow", condition="args.amount < 100")
    space.grant(agent, tool, "ask", condition="args.amount >= 100")
    amounts = [5, 99.99, 100, 1e6, "5", None]
    expected = ["succeeded"] * 2 + ["pending_approval"] * 2 + ["not_permitted"] * 2
    assert [outcome(agent, tool, amount=amount) for amount in amounts] == expected
    assert [row["name"] for row in agent.all("tools/")] == [tool]


@pytest.mark.parametrize(
    ("mode", "alone", "beside_allow"),
    [
        ("allow", "not_permitted", "succeeded"),
        ("ask", "not_permitted", "pending_approval"),
        ("deny", "not_permitted", "not_permitted"),
    ],
)
def test_a_condition_that_fails_never_gives_more_authority(space, mode, alone, beside_allow):
    tool = space.publish()
    agent = space.agent_with(tool, mode, condition="args.missing > 1")
    assert outcome(agent, tool) == alone
    space.grant(agent, tool)
    assert outcome(agent, tool) == beside_allow


def test_a_scope_names_the_values_that_a_grant_covers(space):
    tool = space.publish(action=REFUND)
    agent = space.agent_with(tool, scope={"region": ["eu", "uk"]})
    regions = ["eu", ["eu", "uk"], "us", ["eu", "us"], [], None]
    assert [outcome(agent, tool, region=region) for region in regions] == ["succeeded"] * 2 + ["not_permitted"] * 4


def test_bad_terms_are_refused_when_saved(space):
    schema = {"type": "object", "properties": {"amount": {}}, "additionalProperties": False}
    tool = space.publish(action={"inputSchema": schema, "scopeFields": ["amount"]})
    for terms, saying in [
        ({"condition": "args.amount <"}, "Syntax error"),
        ({"condition": "args.amuont < 1"}, "no argument amuont"),
        ({"scope": {"region": "eu"}}, "scope fields are: amount"),
        ({"scope": {"amount": []}}, "scope.amount"),
        ({"scope": {"amount": "a\0"}}, "Null"),
        ({"expires_at": "2020-01-01T00:00:00Z"}, "has passed"),
        ({"independent": True}, "Only a grant that asks"),
        ({"conditon": "true"}, "Unknown key"),
    ]:
        with refused(400, saying=saying):
            space.grant(space, tool, **terms)
    assert space.all("grants/?state=all") == []


def test_an_expiry_holds_without_any_other_change(space):
    tool, agent = space.publish(), space.agent()
    space.grant(space, tool), space.call(tool)
    ends = timezone.now() + timedelta(seconds=1.5)
    grant = space.grant(agent, tool, expires_at=ends.isoformat())
    assert outcome(agent, tool) == "succeeded"
    time.sleep(max((ends - timezone.now()).total_seconds(), 0))
    assert outcome(agent, tool) == "not_permitted"
    assert space.all("grants/?state=expired") == [grant]


def test_explain_says_which_grant_decides_and_why(space):
    tool = space.publish(action=REFUND)
    owner = space.member("member")
    agent = owner.agent()
    small = space.grant(agent, tool, "allow", condition="args.amount < 100")
    barred = space.grant(agent, tool, "deny", scope={"region": "xx"})

    def explain(asker=owner, **arguments):
        return asker.post("grants/explain/", {"subject": agent.subject, "tool": tool, "arguments": arguments})

    found = explain(amount=5, region="eu")
    assert (found["mode"], found["grant"], found["responsible"]) == ("allow", small["id"], owner.subject)
    assert [row["why"] for row in found["grants"]] == ["The condition is true.", "region is outside the scope."]
    found = explain(amount=5)
    assert (found["mode"], found["grant"], found["grants"][1]["covers"]) == ("deny", barred["id"], None)
    assert explain(amount=500, region="eu")["reason"] == "outside_terms"
    with refused(403):
        explain(space.member("member"))
    assert space.events(type="call.requested") == []


def test_the_list_is_filtered_and_shows_only_what_one_may_see(space):
    one, two = space.publish(package="one"), space.publish(package="two")
    agent, member = space.agent(), space.member("member")
    first, second, third = space.grant(agent, one), space.grant(agent, two, "ask"), space.grant(member, one)
    gone = space.grant(member, two)
    space.delete(f"grants/{gone['id']}/")
    for query, expected in [
        (f"subject={agent.subject}", [second, first]),
        ("tool=pkg_one_run", [third, first]),
        ("mode=ask", [second]),
        ("state=in_force", [third, second, first]),
        ("state=revoked", [gone]),
    ]:
        assert [row["id"] for row in space.all(f"grants/?{query}")] == [row["id"] for row in expected]
    assert member.all("grants/") == [third]
    with refused(403):
        member.grant(member, two)


def test_a_definition_is_a_versioned_set_of_ordinary_grants(space):
    one, two = space.publish(package="one"), space.publish(package="two")
    agent = space.agent()

    def publish(grants):
        return space.post("definitions/", {"agent": agent.subject, "grants": grants})

    first = publish([{"tool": one}])
    assert outcome(agent, one) == "succeeded"
    assert (publish([{"tool": "pkg_one_run"}])["version"], publish(first["grants"])["changes"]) == (1, [])
    assert publish([{"tool": two, "mode": "ask"}])["version"] == 2
    assert [outcome(agent, tool) for tool in (one, two)] == ["not_permitted", "pending_approval"]
    with refused(404, saying="grants[1] (pkg:none:run)"):
        publish([{"tool": one}, {"tool": "pkg:none:run"}])
    space.grant(agent, one, "deny")
    assert publish(first["grants"])["version"] == 3
    assert sorted(row["mode"] for row in space.all("grants/")) == ["allow", "deny"]


def test_owning_an_agent_does_not_let_one_define_its_grants(space):
    tool, member = space.publish(), space.member("member")
    with refused(403, saying="grant_tool"):
        member.post("definitions/", {"agent": member.agent().subject, "grants": [{"tool": tool}]})


def test_a_definition_needs_the_permission_on_every_tool_that_it_adds_or_removes(space):
    theirs, other, member = space.publish(package="a"), space.publish(package="b"), space.member("member")
    space.post("permissions/", {"holder": member.subject, "permission": "grant_tool", "object": f"tool:{theirs}"})
    agent = member.agent()

    def define(*tools):
        return member.post("definitions/", {"agent": agent.subject, "grants": [{"tool": it} for it in tools]})

    with refused(403, saying=other):
        define(theirs, other)
    space.grant(agent, other)
    with refused(403, saying=other):
        define(theirs)
    assert [grant["tool"] for grant in space.all("grants/")] == [other]
    define(theirs, other)
    assert len(space.all("grants/")) == 2
