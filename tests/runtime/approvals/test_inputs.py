import json

import pytest
from django.utils import timezone

from registry.grants.models import Grant
from tests.support.mcp import mcp_call
from tests.support.workspace import eventually, refused

COMMIT = {"type": "object", "properties": {"id": {"type": "integer"}, "why": {"type": "string", "maxLength": 20}}}
FOLLOWUP = {"capability": "pkg:demo:commit", "params": {"id": 7}}
APPROVAL = {"kind": "single_choice", "choices": [{"id": "approve", "followup": FOLLOWUP}, {"id": "reject"}]}
CHOICE = {"kind": "single_choice", "choices": [{"id": "go", "followup": FOLLOWUP}, {"id": "stay", "label": "Stay"}]}


def asking(space, question, commit_mode="allow", **commit):
    """An agent, and its call of a tool that asks `question`."""
    source = f"""if (input.request.action === "commit") return {{ committed: input.request.params }};
        return {{ ok: true, userInputRequest: {{ title: "Sure?", input: {json.dumps(question)} }} }};"""
    actions = [{"id": "ask", "inputSchema": {"type": "object"}}, {"id": "commit", "inputSchema": COMMIT, **commit}]
    agent = space.agent_with(space.publish(source, actions=actions))
    if commit_mode:
        space.grant(agent, "pkg:demo:commit", commit_mode)
    return agent, agent.call("pkg:demo:ask")


def answer(space, call, **body):
    return space.post(f"inputs/{call['input_id']}/answer/", body)


@pytest.mark.parametrize(
    ("question", "given", "result"),
    [
        ({"kind": "resume"}, {}, {"resumed": True}),
        ({"kind": "free_text"}, {"text": " Späť "}, {"text": " Späť "}),
        (CHOICE, {"choice": "stay"}, {"choice": "stay"}),
        (
            {"kind": "multi_choice", "choices": [{"id": "a"}, {"id": "b"}]},
            {"choices": ["b", "a"]},
            {"choices": ["b", "a"]},
        ),
    ],
)
def test_with_no_followup_the_answer_is_the_result(space, question, given, result):
    agent, call = asking(space, question)
    assert call["status"] == "pending_user_input"
    [listed] = space.get("inputs/")["results"]
    assert (listed["id"], listed["kind"], listed["prompt"]["title"]) == (call["input_id"], question["kind"], "Sure?")
    assert space.get("approvals/")["results"] == []
    with refused(400):
        answer(space, call, choice="nonsense")
    with refused(403):
        answer(agent, call, **given)
    answer(space, call, **given)
    ended = agent.outcome(call)
    assert (ended["status"], ended["result"]) == ("succeeded", result)
    assert ended["usage"]["cpu_ms"] > 0
    with refused(409):
        answer(space, call, **given)


def test_text_is_bound_to_one_parameter_and_checked(space):
    agent, call = asking(space, {"kind": "free_text", "submit": {"followup": {**FOLLOWUP, "textParam": "why"}}})
    with refused(400, saying="arguments.why"):
        answer(space, call, text="x" * 21)
    answer(space, call, text="Duplicate")
    assert agent.outcome(call)["result"] == {"committed": {"id": 7, "why": "Duplicate"}}


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"kind": "multi_choice", "choices": [{"id": "a", "followup": FOLLOWUP}]}, "can't have a followup"),
        (
            {"kind": "resume", "submit": {"followup": {"capability": "pkg:other:commit"}}},
            "not an action of this package",
        ),
        ({"kind": "resume", "submit": {"followup": {"capability": "pkg:demo:absent"}}}, "no action absent"),
        ({"kind": "resume", "submit": {"followup": {**FOLLOWUP, "params": {"id": "x"}}}}, "arguments.id"),
        ({"kind": "riddle"}, "userInputRequest.input.kind"),
    ],
)
def test_a_question_that_cannot_be_honoured_fails_the_call(space, question, cause):
    _, call = asking(space, question)
    assert (call["status"], call["error"]["code"]) == ("failed", "invalid_result")
    assert cause in call["error"]["message"]


def test_approve_or_reject_is_an_approval_and_nobody_is_asked_twice(space):
    agent, call = asking(space, APPROVAL, "ask")
    assert (call["status"], space.get("inputs/")["results"]) == ("pending_approval", [])
    assert agent.call("pkg:demo:ask")["id"] == call["id"]
    assert space.decide(call)["prompt"]["input"]["choices"][0]["followup"] == FOLLOWUP
    assert agent.outcome(call)["result"] == {"committed": {"id": 7}}
    assert len(space.get("approvals/")["results"]) == 1
    assert space.event_types(call).count("call.started") == 1


def test_rejecting_a_packages_own_approval_runs_nothing(space):
    agent, call = asking(space, APPROVAL)
    space.decide(call, "reject", reason="Not today.")
    assert agent.outcome(call)["status"] == "rejected"
    assert len(space.get("calls/")["results"]) == 1


def test_a_plain_answer_never_satisfies_the_followups_ask(space):
    agent, call = asking(space, CHOICE, "ask")
    answer(space, call, choice="go")
    waiting = agent.outcome(call, wait=0)
    assert waiting["status"] == "pending_approval"
    approval = space.decide(waiting)
    assert (approval["tool"], approval["arguments"]) == ("pkg:demo:commit", {"id": 7})
    assert agent.outcome(call)["result"] == {"committed": {"id": 7}}


def test_an_approval_from_someone_who_could_not_approve_the_followup_does_not_satisfy_it(space):
    agent, call = asking(space, APPROVAL, approval="independent")
    space.decide(call)
    second = agent.outcome(call, wait=0)
    assert second["approval_id"] != call["approval_id"]
    agent.post(f"calls/{call['id']}/cancel/")
    assert {each["status"] for each in space.get("calls/")["results"]} == {"cancelled"}


def test_a_public_followup_needs_its_own_grant(space):
    agent, call = asking(space, APPROVAL, None)
    space.decide(call)
    assert agent.outcome(call)["error"]["code"] == "not_permitted"
    assert "call.denied" in space.event_types(call)


def test_a_private_followup_runs_under_the_first_calls_grant_alone(space):
    agent, call = asking(space, CHOICE, None, private=True)
    with refused(403):
        agent.call("pkg:demo:commit")
    answer(space, call, choice="go")
    assert agent.outcome(call)["result"] == {"committed": {"id": 7}}

    again = agent.call("pkg:demo:ask")
    Grant.objects.filter(workspace=space.row).update(expires_at=timezone.now())
    answer(space, again, choice="go")
    assert agent.outcome(again)["error"]["code"] == "revoked"


def test_revoking_a_grant_ends_a_question_and_a_private_followup_that_waits(space):
    agent, followed = asking(space, CHOICE, None, private=True, approval="confirm")
    answer(space, followed, choice="go")
    unanswered = agent.call("pkg:demo:ask", {"again": True})
    waiting = ["approvals/?status=pending", "inputs/?status=pending"]
    assert [len(space.all(route)) for route in waiting] == [1, 1]
    space.delete(f"grants/{space.get('grants/')['results'][0]['id']}/")
    assert [space.all(route) for route in waiting] == [[], []]
    assert [agent.outcome(call, wait=0)["error"]["code"] for call in (followed, unanswered)] == ["revoked"] * 2


def test_an_mcp_client_is_told_what_to_do_next(space):
    agent, call = asking(space, {"kind": "free_text"})
    waiting = mcp_call(agent, "pkg_demo_ask")
    assert waiting.structured_content == {
        "status": "pending_user_input",
        "callId": call["id"],
        "pendingUserInputId": call["input_id"],
    }
    assert "gateway_calls_get" in waiting.content[0].text
    answer(space, call, text="Yes")
    done = eventually(lambda: mcp_call(agent, "gateway_calls_get", {"callId": call["id"], "wait": 10}))
    assert done.structured_content["result"] == {"text": "Yes"}
