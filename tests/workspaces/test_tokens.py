"""Tokens are hashed, expire, can be revoked, and never act as someone else."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.workspace import refused
from workspaces.models import Token

ME = "/api/v1/me/"


def test_a_token_is_shown_once_and_kept_only_as_a_hash(space):
    made = space.post("tokens/", {"name": "laptop"})
    assert space.using(made["token"]).get(ME)["subject"] == space.subject
    kept = [Token.objects.filter(pk=made["id"]).values().get(), space.all("tokens/"), space.events()]
    assert made["token"] not in str(kept)


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_an_ended_token_fails_at_once_even_after_calls(space, ending):
    tool = space.publish()
    agent = space.agent_with(tool)
    agent.call(tool), agent.call(tool)
    token = agent.get(ME)["token_id"]
    if ending == "revoked":
        space.delete(f"tokens/{token}/")
    else:
        Token.objects.filter(pk=token).update(expires_at=timezone.now())
    with refused(401, saying=ending):
        agent.call(tool)


@pytest.mark.parametrize("days", [-1, 367])
def test_a_token_must_expire_within_a_year(space, days):
    with refused(400, saying="expires_at"):
        space.post("tokens/", {"expires_at": (timezone.now() + timedelta(days=days)).isoformat()})


def test_nobody_gets_a_token_that_acts_as_another(space):
    member = space.member("member")
    agent = member.agent()
    for issuer, subject in ((space, member), (space, agent), (agent, agent), (agent, member)):
        with refused(403):
            issuer.post("tokens/", {"subject": subject.subject})
    with refused(403):
        member.post("tokens/", {"every_workspace": True})
    with refused(404):
        member.delete(f"tokens/{space.get(ME)['token_id']}/")


def test_a_token_is_bound_to_its_workspace(space):
    second = space.post("/api/v1/workspaces/", {"slug": f"{space.workspace}-2", "name": "Second"})
    members = f"/api/v1/workspaces/{second['slug']}/members/"
    with refused(404):
        space.get(members)
    assert len(space.using(second["token"]).all(members)) == 1


def test_a_workflow_holds_grants_until_it_is_suspended(space):
    tool = space.publish()
    made = space.post("workflows/", {"name": "nightly"})
    space.post("grants/", {"subject": "workflow:nightly", "tool": tool})
    workflow = space.using(made["token"])
    call = workflow.call(tool)
    requested = space.events(call=call["id"], type="call.requested")[0]
    assert (requested["actor"], requested["data"]["person"]) == (made["subject"], space.subject)
    with refused(403):
        space.member("member").delete(f"workflows/{made['id']}/")
    space.delete(f"workflows/{made['id']}/")
    with refused(401):
        workflow.call(tool)
    with refused(409):
        space.post("grants/", {"subject": made["subject"], "tool": tool})
