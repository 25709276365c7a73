from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import timezone

from registry.grants.models import Grant
from runtime.approvals.models import Request
from tests.support.visitor import text_of, visitor
from tests.support.workspace import eventually, package_body, posting_to, refused


@pytest.fixture
def tool(space, upstream):
    return space.publish(posting_to(upstream))


def test_a_call_waits_for_a_person_and_then_runs_once(space, upstream, tool):
    agent = space.agent_with(tool, "ask")
    reply = agent.request("POST", "calls/", {"tool": tool, "arguments": {"amount": 2**60}})
    call = reply.json()
    assert (reply.status, call["status"]) == (202, "pending_approval")
    assert (agent.outcome(call, wait=0.2)["status"], upstream.received) == ("pending_approval", [])
    [approval] = space.get("approvals/?status=pending")["results"]
    shown = [approval[key] for key in ("id", "caller", "sender", "tool", "version", "digest", "arguments")]
    assert shown == [
        call["approval_id"],
        agent.subject,
        space.person.email,
        tool,
        "1.0.0",
        call["digest"],
        {"amount": 2**60},
    ]

    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(agent.outcome, call)
        space.decide(call, reason="Expected.")
        assert waiting.result()["status"] == "succeeded"
    with refused(409):
        space.decide(call)
    assert len(upstream.received) == 1
    assert space.event_types(call) == [
        "call.requested",
        "approval.requested",
        "approval.decided",
        "call.started",
        "call.finished",
    ]


def test_the_caller_learns_why_it_was_rejected(space, upstream, tool):
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool)
    space.decide(call, "reject", reason="Wrong customer.")
    ended = agent.outcome(call)
    assert (ended["status"], upstream.received) == ("rejected", [])
    assert "Wrong customer." in ended["error"]["message"]


def test_only_a_permitted_person_decides_and_never_with_the_calling_token(space, outsider, tool):
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool)
    for other, status in [(agent, 403), (space.member("reviewer"), 404), (outsider, 404)]:
        with refused(status):
            other.decide(call)
    space.grant(space, tool, "ask")
    own = space.call(tool)
    with refused(403, saying="token that made"):
        space.decide(own)
    assert space.using(space.post("tokens/")["token"]).decide(own)["status"] == "approved"


def test_of_simultaneous_decisions_one_wins(space, upstream, tool):
    agent, approvers = space.agent_with(tool, "ask"), [space.member("approver") for _ in range(4)]
    call = agent.call(tool)
    path = f"approvals/{call['approval_id']}/decision/"
    with ThreadPoolExecutor(4) as threads:
        replies = threads.map(lambda each: each.request("POST", path, {"decision": "approve"}).status, approvers)
    assert sorted(replies) == [200, 409, 409, 409]
    assert (agent.outcome(call)["status"], len(upstream.received)) == ("succeeded", 1)


def test_repeating_a_waiting_request_gives_the_same_call(space, tool):
    agent = space.agent_with(tool, "ask")
    first = agent.call(tool, {"a": 1, "b": 2})
    assert agent.call(tool, {"b": 2, "a": 1}) == first
    assert agent.call(tool, {"a": 2})["id"] != first["id"]
    assert space.agent_with(tool, "ask").call(tool, {"a": 1, "b": 2})["id"] != first["id"]
    assert len(space.get("approvals/")["results"]) == 3


def test_an_independent_approval_is_not_the_responsible_persons(space):
    tool = space.publish(action={"approval": "independent"})
    agent = space.agent_with(tool, "allow")
    call = agent.call(tool)
    with refused(403, saying="independent"):
        space.decide(call)
    space.member("approver").decide(call)
    assert agent.outcome(call)["status"] == "succeeded"


def test_a_rule_names_approvers_and_a_quorum(space, upstream, tool):
    first, second, unnamed = (space.member("approver") for _ in range(3))
    space.post(
        "approval-rules/", {"tool": tool, "approvers": [first.subject, second.person.email.upper()], "quorum": 2}
    )
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool)
    with refused(403, saying="names its approvers"):
        unnamed.decide(call)
    halfway = first.decide(call, reason="Fine by me.")
    assert (halfway["status"], halfway["quorum"], halfway["decisions"][0]["reason"]) == ("pending", 2, "Fine by me.")
    with refused(409, saying="already decided"):
        first.decide(call)
    assert upstream.received == []
    second.decide(call)
    assert agent.outcome(call)["status"] == "succeeded"


def test_a_rule_can_name_a_group_but_gives_nobody_a_permission(space, tool):
    with refused(400, saying="may not approve"):
        space.post("approval-rules/", {"approvers": [space.member("member").subject]})
    with refused(403):
        space.member("approver").post("approval-rules/", {"quorum": 1})
    rule = space.post("approval-rules/", {"groups": ["approver"]})
    call = space.agent_with(tool, "ask").call(tool)
    with refused(403):
        space.decide(call)
    space.delete(f"approval-rules/{rule['id']}/")
    assert space.decide(call)["status"] == "approved"
    assert len(space.events(type="approval_rule.changed")) == 2


def test_setting_a_rule_does_not_tell_a_private_tool_from_a_missing_one(space, tool):
    space.put("packages/demo/scope/", {"scope": "private"})
    member = space.member("member")
    for name in (tool, "pkg:demo:missing"):
        with refused(404):
            member.post("approval-rules/", {"tool": name})


def test_a_request_expires(space, upstream, tool):
    space.post("approval-rules/", {"expires_after_seconds": 1})
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool)
    assert agent.outcome(call)["status"] == "expired"
    with refused(409):
        space.decide(call)
    assert upstream.received == []


def test_the_caller_can_cancel(space, tool):
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool)
    with refused(404):
        space.agent().post(f"calls/{call['id']}/cancel/")
    assert agent.post(f"calls/{call['id']}/cancel/")["status"] == "cancelled"
    assert Request.objects.get(pk=call["approval_id"]).status == "cancelled"
    for too_late in (lambda: space.decide(call), lambda: agent.post(f"calls/{call['id']}/cancel/")):
        with refused(409):
            too_late()


def test_a_running_call_can_be_cancelled(space):
    tool = space.publish("await new Promise(done => setTimeout(done, 25000))")
    agent = space.agent_with(tool)
    call = agent.post("calls/?wait=0", {"tool": tool})
    eventually(lambda: agent.outcome(call, wait=0)["status"] == "running")
    agent.post(f"calls/{call['id']}/cancel/")
    assert agent.outcome(call, wait=20)["status"] == "cancelled"


def test_authority_is_checked_again_when_the_call_resumes(space, upstream, tool):
    agent = space.agent()
    grant = space.grant(agent, tool, "ask")
    call = agent.call(tool)
    Grant.objects.filter(pk=grant["id"]).update(expires_at=timezone.now())
    space.decide(call)
    ended = agent.outcome(call)
    assert (ended["status"], ended["error"]["code"], upstream.received) == ("failed", "revoked", [])


@pytest.mark.parametrize("change", ["revoke", "deny", "redefine", "revoke_token"])
def test_a_request_leaves_the_inbox_as_soon_as_its_call_could_no_longer_run(space, upstream, tool, change):
    agent, bystander = space.agent(), space.agent_with(tool, "ask")
    grant = space.grant(agent, tool, "ask")
    session = space.using(space.post("sessions/", {"agent": agent.subject})["token"])
    call, other = session.call(tool), bystander.call(tool)
    {
        "revoke": lambda: space.delete(f"grants/{grant['id']}/"),
        "deny": lambda: space.grant(agent, tool, "deny"),
        "redefine": lambda: space.post("definitions/", {"agent": agent.subject, "grants": []}),
        "revoke_token": lambda: space.delete(f"tokens/{session.get('/api/v1/me/')['token_id']}/"),
    }[change]()
    assert [each["id"] for each in space.all("approvals/?status=pending")] == [other["approval_id"]]
    ended = space.outcome(call, wait=0)
    assert (ended["status"], ended["error"]["code"], upstream.received) == ("failed", "revoked", [])
    with refused(409):
        space.decide(call)


def test_a_request_stays_while_another_grant_covers_its_call(space, tool):
    agent = space.agent()
    first, _ = (space.grant(agent, tool, "ask") for _ in range(2))
    call = agent.call(tool, {"amount": 5})
    space.delete(f"grants/{first['id']}/")
    space.post("plan/", {"agents": [{"name": "agent", "grants": []}]})
    replacement = {"tool": tool, "mode": "ask", "condition": "args.amount < 10"}
    space.post("definitions/", {"agent": agent.subject, "grants": [replacement]})
    space.decide(call)
    assert agent.outcome(call)["status"] == "succeeded"


def test_a_rule_that_too_few_can_meet_is_warned_of(space, tool):
    named, grouped, reviewer = space.member("approver"), space.member("member"), space.member("approver")
    group = space.post("groups/", {"name": "Finance", "members": [grouped.subject, reviewer.subject]})
    space.post("permissions/", {"holder": group["holder"], "permission": "approve_call", "object": f"tool:{tool}"})
    rule = {"tool": tool, "approvers": [named.subject], "groups": ["Finance"], "quorum": 2}
    assert space.post("approval-rules/", rule)["deciders"] == 3
    call, owner = space.agent_with(tool, "ask").call(tool), visitor(space)
    ids = {each["subject"]: each["id"] for each in space.all("members/")}
    warnings = {
        "/admin/": "1 approval rule has too few approvers",
        "/admin/approvals/rule/": "Too few",
        f"/w/{space.workspace}/approvals/{call['approval_id']}/": "Too few people may approve",
    }

    def state():
        shown = {warning in text_of(owner.get(path)) for path, warning in warnings.items()}
        return space.all("approval-rules/")[0]["deciders"], *shown

    space.put(f"members/{ids[reviewer.subject]}/", {"roles": ["reviewer"]})
    assert state() == (2, False)
    space.delete(f"members/{ids[named.subject]}/")
    assert state() == (1, True)
    space.delete(f"groups/{group['id']}/")
    assert state() == (0, True)


def test_what_was_approved_is_what_runs_after_an_upgrade(space):
    tool = space.publish("return 'first'")
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool)
    space.put("packages/demo/", package_body("return 'second'", version="2.0.0"))
    space.post("packages/demo/publish/")
    space.post("packages/demo/upgrade/", {"version": "2.0.0"})
    space.decide(call)
    ended = agent.outcome(call)
    assert (ended["result"], ended["digest"]) == ("first", call["digest"])


def test_waiting_uses_none_of_the_tools_time(space):
    tool = space.publish(limits={"wallMs": 500})
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool)
    agent.outcome(call, wait=0.7)
    space.decide(call)
    assert agent.outcome(call)["status"] == "succeeded"


def test_write_only_arguments_reach_the_tool_and_nobody_else(space, upstream):
    schema = {"type": "object", "properties": {"password": {"type": "string", "writeOnly": True}}}
    tool = space.publish(posting_to(upstream), action={"inputSchema": schema})
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool, {"user": "ada", "password": "correct-horse-battery"})
    assert space.decide(call)["arguments"] == {"user": "ada", "password": "[write-only]"}
    assert "correct-horse" not in str(agent.outcome(call))
    assert upstream.received[0].json()["password"] == "correct-horse-battery"


def test_the_approver_sees_the_tools_preview(space):
    actions = [
        {"id": "commit", "preview": "look", "inputSchema": {"type": "object"}},
        {"id": "look", "private": True, "readOnlyHint": True, "inputSchema": {"type": "object"}},
    ]
    tool = space.publish("return { [input.request.action]: input.request.params.id }", actions=actions)
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool, {"id": 7})
    assert space.get(f"approvals/{call['approval_id']}/")["preview"] == {"result": {"look": 7}, "error": None}
    space.decide(call)
    assert agent.outcome(call)["result"] == {"commit": 7}


def test_removing_a_member_ends_the_waiting_calls_of_their_agents(space, tool):
    member = space.member("member")
    agent = member.agent()
    space.grant(agent, tool, "ask")
    call = agent.call(tool)
    [row] = [each for each in space.all("members/") if each["subject"] == member.subject]
    space.delete(f"members/{row['id']}/")
    assert (space.outcome(call)["error"]["code"], space.get("approvals/?status=pending")["results"]) == ("revoked", [])
