"""Sessions, turns, and who is responsible for a session's calls."""

import threading
from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from runtime.calls import claiming
from runtime.calls.models import Call
from tests.support.workspace import Space, eventually, refused
from tests.workspaces.owner_only import publish_owner_only
from workspaces import revisions
from workspaces.models import Workspace


@pytest.fixture
def tool(space):
    return space.publish()


@pytest.fixture
def agent(space, tool):
    return space.agent_with(tool)


def start(person, agent, **keys):
    made = person.post("sessions/", {"agent": agent.subject, **keys})
    return Space(person.url, made["token"], person.workspace, made["subject"])


def at(session, rest=""):
    return f"sessions/{session.subject.removeprefix('session:')}/{rest}"


def user_of(space, agent, permission="use_agent"):
    member = space.member("member")
    space.post("permissions/", {"holder": member.subject, "permission": permission, "object": agent.subject})
    return member


def responsible(space, session, tool):
    return space.events(call=session.call(tool)["id"], type="call.requested")[0]["data"]["person"]


def test_a_turn_makes_its_sender_responsible_only_while_it_is_open(space, tool, agent):
    sender, session = user_of(space, agent), start(space, agent, shared=True)
    assert responsible(space, session, tool) == space.subject
    turn = sender.post(at(session, "turns/"))
    assert responsible(space, session, tool) == sender.subject
    sender.delete(at(session, f"turns/{turn['id']}/"))
    assert responsible(space, session, tool) == space.subject


def test_only_a_permitted_host_names_a_sender(space, tool, agent):
    sender, host = user_of(space, agent), user_of(space, agent, "act_for_senders")
    session = start(host, agent, shared=True)
    for opener in (session, agent, user_of(space, agent)):
        with refused(403):
            opener.post(at(session, "turns/"), {"sender": sender.subject})
    with refused(403, saying="use_agent"):
        host.post(at(session, "turns/"), {"sender": space.member("member").subject})
    turn = host.post(at(session, "turns/"), {"sender": f"user:{sender.person.email}"})
    assert (turn["sender"], turn["opened_by"]) == (sender.subject, host.subject)
    assert responsible(space, session, tool) == sender.subject


def test_a_host_is_not_independent_of_the_turns_that_it_opens(space, tool):
    agent = space.agent_with(tool, "ask", independent=True)
    session = start(space, agent)
    space.post(at(session, "turns/"), {"sender": user_of(space, agent).subject})
    with refused(403, saying="independent"):
        space.decide(session.call(tool))


def test_owner_only_tools_follow_the_sender(space):
    tool = publish_owner_only(space)
    agent = space.agent_with(tool)
    session = start(space, agent)
    space.post(at(session, "turns/"), {"sender": user_of(space, agent).subject})
    with refused(403):
        session.call(tool)
    space.post(at(session, "turns/"))
    assert session.call(tool)["status"] == "succeeded"
    assert [turn["closed_at"] is None for turn in space.all(at(session, "turns/"))] == [True, False]


def test_someone_who_only_uses_an_agent_never_gets_its_owners_authority(space, tool, agent):
    with refused(403):
        start(space.member("member"), agent)
    user = user_of(space, agent)
    session = start(user, agent)
    assert responsible(space, session, tool) == user.subject
    with refused(404):
        user_of(space, agent).post(at(session, "turns/"))
    user.delete(at(session, f"turns/{user.get(at(session))['turn']}/"))
    with refused(401):
        session.call(tool)


def test_a_session_stops_with_the_permission_that_it_was_started_under(space, tool, agent):
    user = user_of(space, agent)
    session = start(user, agent)
    session.call(tool)
    space.delete(f"permissions/{user.all('permissions/')[0]['id']}/")
    with refused(401):
        session.call(tool)


def test_a_sessions_own_grants_add_to_its_agents(space, tool, agent):
    other = space.publish(package="other")
    session, sibling = start(space, agent), start(space, agent)
    space.grant(session, other), space.grant(session, tool, "deny")
    assert [[row["name"] for row in it.all("tools/")] for it in (session, sibling)] == [[other], [tool]]


def test_a_sessions_tokens_are_short_lived(space, tool, agent):
    default = space.get(at(start(space, agent)))
    assert datetime.fromisoformat(default["expires_at"]) <= timezone.now() + timedelta(hours=1)
    with refused(400, saying="seconds"):
        start(space, agent, seconds=13 * 3600)
    session = start(space, agent, seconds=1)
    with refused(400):
        space.post("tokens/", {"subject": session.subject})
    eventually(lambda: session.request("GET", "tools/").status == 401)
    assert session.using(space.post(at(session, "renew/"))["token"]).call(tool)["status"] == "succeeded"


def test_ending_a_session_stops_its_waiting_calls(space, tool):
    session = start(space, space.agent_with(tool, "ask"))
    call = session.call(tool)
    space.delete(at(session))
    space.request("POST", f"approvals/{call['approval_id']}/decision/", {"decision": "approve"})
    assert space.outcome(call)["error"]["code"] == "revoked"


def test_turns_and_endings_apply_at_once_and_cost_other_callers_nothing(space, tool, agent):
    owners = publish_owner_only(space)
    space.grant(agent, owners)
    sender, session = user_of(space, agent), start(space, agent, shared=True)
    workspace = Workspace.objects.get(slug=space.workspace)
    revision = revisions.current(workspace.id)
    for person, listed in [(space, 2), (sender, 1), (sender, 1), (space, 2)]:
        turn = person.post(at(session, "turns/"))
        for _ in range(2):
            data = space.events(call=session.call(tool)["id"], type="call.requested")[0]["data"]
            assert (data["turn"], data["person"]) == (turn["id"], person.subject)
        assert len(session.all("tools/")) == listed
    space.delete(at(session))
    for attempt in (lambda: session.call(tool), lambda: session.get("tools/")):
        with refused(401):
            attempt()
    assert revisions.current(workspace.id) == revision


def test_a_call_that_is_queued_when_its_session_ends_never_starts(space, tool, agent):
    session = start(space, agent)
    model = Call.objects.get(pk=session.call(tool)["id"])
    model.pk, model.status, model.due_at = None, "queued", timezone.now() + timedelta(hours=1)
    model.started_at = model.finished_at = model.claim = model.outcome_event = None
    model.save(force_insert=True)
    space.delete(at(session))
    assert claiming.claim(str(model.pk), threading.Event()) is None
    assert space.get(f"calls/{model.pk}/")["error"]["code"] == "revoked"


def test_revoking_one_token_of_a_live_session_applies_at_once(space, tool, agent):
    session = start(space, agent)
    session.call(tool)
    [token] = [each for each in space.all("tokens/") if each["subject"] == session.subject]
    space.delete(f"tokens/{token['id']}/")
    with refused(401):
        session.call(tool)
