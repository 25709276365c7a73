import pytest

from tests.pages.scenes import FOLLOWUP, ask, questioner, request_path
from tests.support.visitor import text_of, visitor


def test_each_kind_of_question_is_answered(space):
    agent, person = questioner(space), visitor(space)
    choices = [{"id": "a\nb"}, {"id": "c"}]
    bound = {"followup": FOLLOWUP | {"textParam": "why"}}
    for question, posted, result in [
        ({"kind": "resume"}, {}, {"resumed": True}),
        ({"kind": "free_text"}, {"text": " Späť\r\nnow"}, {"text": " Späť\nnow"}),
        ({"kind": "free_text", "submit": bound}, {"text": "Twice"}, {"committed": {"row": 7, "why": "Twice"}}),
        ({"kind": "single_choice", "choices": choices}, {"choice": "0"}, {"choice": "a\nb"}),
        ({"kind": "multi_choice", "choices": choices}, {"choices": ["0", "1"]}, {"choices": ["a\nb", "c"]}),
        ({"kind": "multi_choice", "choices": choices}, {}, {"choices": []}),
    ]:
        call = ask(agent, question)
        assert person.post(request_path(space, call), posted).status_code == 302
        assert agent.outcome(call)["result"] == result


def test_what_will_run_is_shown_apart_from_what_the_package_says(space):
    agent, person = questioner(space), visitor(space)
    choices = [{"id": "approve", "label": "Do nothing", "followup": FOLLOWUP}, {"id": "reject"}]
    call = ask(agent, {"kind": "single_choice", "choices": choices}, summary="It is harmless.")
    wording, followups = text_of(person.get(request_path(space, call))).split('id="followups"')
    assert "It is harmless." in wording and "pkg:asking:commit" not in wording
    assert "pkg:asking:commit" in followups
    person.post(request_path(space, call), {"decision": "approve"})
    assert agent.outcome(call)["result"] == {"committed": {"row": 7}}


def test_a_quorum_is_counted_and_the_responsible_person_is_told_why_they_cannot_approve(space):
    actions = [
        {"id": "commit", "preview": "look", "inputSchema": {"type": "object"}},
        {"id": "look", "private": True, "readOnlyHint": True, "inputSchema": {"type": "object"}},
    ]
    tool = space.publish("return { step: 'the ' + input.request.action }", actions=actions)
    space.post("approval-rules/", {"quorum": 2, "independent": True})
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool, {"amount": 10**25})
    path, owner = request_path(space, call), visitor(space)
    page = text_of(owner.get(path))
    assert "needs an independent approver" in page and "the look" in page and str(10**25) in page
    refused = text_of(owner.post(path, {"decision": "approve", "reason": "Keep my words"}))
    assert "you are responsible for it" in refused and "Keep my words" in refused

    first, second = (visitor(space.member("approver")) for _ in range(2))
    first.post(path, {"decision": "approve", "reason": "Checked"})
    assert "1 of 2" in text_of(second.get(path)) and "Checked" in text_of(second.get(path))
    second.post(path, {"decision": "approve"})
    assert agent.outcome(call)["result"] == {"step": "the commit"}
    assert owner.get(path + "arguments/").json() == {"amount": 10**25}


def test_a_request_is_hidden_from_those_with_no_part_in_it(space, outsider):
    tool = space.publish()
    call = space.agent_with(tool, "ask").call(tool)
    path = request_path(space, call)
    for other in (outsider, space.member("member"), space.member("reviewer")):
        person = visitor(other)
        assert call["approval_id"] not in text_of(person.get(f"/w/{other.workspace}/approvals/"))
        assert person.get(path + "arguments/").status_code == 404
        assert person.post(path, {"decision": "approve"}).status_code == 404
    assert visitor(outsider).get(request_path(outsider, call)).status_code == 404
    assert visitor().get(path).url.startswith("/accounts/login/")
    assert visitor(space).post(path, {}).status_code == 200
    assert space.get(f"approvals/{call['approval_id']}/")["status"] == "pending"


@pytest.mark.parametrize("page", ["approvals", "explorer", "usage"])
def test_a_required_second_factor_holds(space, page):
    type(space.row).objects.filter(pk=space.row.pk).update(require_mfa=True)
    assert visitor(space).get(f"/w/{space.workspace}/{page}/").url.startswith("/accounts/2fa/")
