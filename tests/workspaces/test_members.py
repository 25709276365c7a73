"""Roles, invitations, and removing members."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
from django.db import transaction
from django.utils import timezone

from audit.signals import person_erased
from foundation.errors import Refusal
from tests.support.workspace import package_body, refused
from toolcrib.client import raise_refusal
from workspaces import credentials
from workspaces.actors import Actor
from workspaces.models import Invitation, Subject
from workspaces.services.invitations import accept_invitation

PASSWORD = "a long and unusual phrase"
ACCEPT = "/api/v1/invitations/accept/"


def place(space, member):
    return next(f"members/{row['id']}/" for row in space.all("members/") if row["subject"] == member.subject)


def invite(space, email=None, roles=("member",)):
    return space.post("invitations/", {"email": email or f"{secrets.token_hex(6)}@example.com", "roles": roles})


def accept_anonymously(space, code, password=PASSWORD):
    response = urllib3.request("POST", space.url + ACCEPT, json={"code": code, "password": password})
    raise_refusal(response)
    return response.json()


def permit(space, member, permission, on="workspace"):
    return space.post("permissions/", {"holder": member.subject, "permission": permission, "object": on})


@pytest.mark.parametrize(
    ("role", "may"),
    [
        ("owner", {"agent", "invite", "log", "settings", "package"}),
        ("author", {"agent", "package"}),
        ("member", {"agent"}),
        ("approver", set()),
        ("reviewer", {"log"}),
    ],
)
def test_a_role_gives_exactly_its_permissions(space, role, may):
    member = space.member(role)
    attempts = {
        "agent": ("POST", "agents/", {"name": "a"}),
        "invite": ("POST", "invitations/", {"email": "someone@example.com", "roles": ["member"]}),
        "log": ("GET", "audit/events/"),
        "settings": ("PATCH", "", {"independent_approval": True}),
        "package": ("POST", "packages/", package_body()),
    }
    statuses = {name: member.request(*attempt).status for name, attempt in attempts.items()}
    assert {name for name, status in statuses.items() if status != 403} == may
    assert all(statuses[name] < 300 for name in may)


def test_superuser_status_gives_nothing(space):
    member = space.member("approver")
    type(member.person).objects.filter(pk=member.person.pk).update(is_superuser=True)
    with refused(403):
        member.post("agents/", {"name": "a"})


def test_an_invitation_makes_an_account_once(space):
    invitation = invite(space, f"New.{secrets.token_hex(4)}@Example.com", ["author"])
    assert invitation["code"] not in str(Invitation.objects.filter(pk=invitation["id"]).values().get())
    with refused(400, saying="password"):
        accept_anonymously(space, invitation["code"], "short")
    joined = accept_anonymously(space, invitation["code"])
    row = next(row for row in space.using(joined["token"]).all("members/") if row["subject"] == joined["subject"])
    assert (row["email"], row["roles"]) == (invitation["email"].lower(), ["author"])
    with refused(404):
        accept_anonymously(space, invitation["code"])


def test_an_invitation_never_opens_an_existing_account(space, outsider):
    code = invite(space, outsider.person.email)["code"]
    with refused(403):
        accept_anonymously(space, code)
    for holder in (space, outsider.agent()):
        with refused(403):
            holder.post(ACCEPT, {"code": code})
    assert outsider.post(ACCEPT, {"code": code})["subject"] == outsider.subject


def test_an_invitation_ends_when_withdrawn_or_expired_or_its_inviter_is_demoted(space):
    other = space.member("owner")
    withdrawn, expired, orphaned = invite(space), invite(space), invite(other)
    space.delete(f"invitations/{withdrawn['id']}/")
    Invitation.objects.filter(pk=expired["id"]).update(expires_at=timezone.now())
    space.put(place(space, other), {"roles": ["member"]})
    for invitation in (withdrawn, expired, orphaned):
        with refused(404):
            accept_anonymously(space, invitation["code"])
    assert space.events(type="invitation.withdrawn")[0]["data"]["invitation"] == withdrawn["id"]


def test_someone_who_manages_members_hands_out_no_role_above_their_own(space):
    manager, member = space.member("member"), space.member("member")
    permit(space, manager, "manage_members")
    invite(manager)
    for attempt in (
        lambda: invite(manager, roles=["owner"]),
        lambda: manager.put(place(space, manager), {"roles": ["member", "reviewer"]}),
        lambda: manager.put(place(space, space), {"roles": ["member"]}),
        lambda: manager.delete(place(space, space)),
    ):
        with refused(403):
            attempt()
    manager.delete(place(space, member))


def test_the_last_owner_stays(space):
    with refused(409, saying="needs an owner"):
        space.put(place(space, space), {"roles": ["author"]})
    with refused(409, saying="needs an owner"):
        space.delete(place(space, space))


def test_two_owners_who_leave_at_once_leave_one(space):
    owners = [space, space.member("owner")]
    leaving = [(owner, place(space, owner)) for owner in owners]
    with ThreadPoolExecutor(2) as pool:
        statuses = pool.map(lambda pair: pair[0].request("DELETE", pair[1]).status, leaving)
    assert sorted(statuses) == [204, 409]


def test_removing_a_member_ends_everything_of_theirs_for_good(space):
    tool = space.publish()
    member = space.member("author")
    agent = member.agent()
    session = space.using(member.post("sessions/", {"agent": agent.subject})["token"])
    space.grant(member, tool), space.grant(agent, tool)
    permit(space, member, "edit_package", "package:demo")
    group = space.post("groups/", {"name": "finance", "members": [member.subject]})
    assert [holder.call(tool)["status"] for holder in (member, agent, session)] == ["succeeded"] * 3

    space.delete(place(space, member))

    assert space.events(type="member.removed")[0]["data"] == {"subject": member.subject, "before": ["author"]}
    code = invite(space, member.person.email)["code"]
    accept_invitation(credentials.digest_of(code), password=None, actor=Actor.of(member.person))
    for holder in (member, agent, session):
        with refused(401):
            holder.call(tool)
    assert space.all("grants/") == space.get(f"groups/{group['id']}/")["members"] == []
    assert space.all(f"permissions/?holder={member.subject}") == []
    assert len(space.events(type="grant.revoked")) == 2


def test_changes_record_before_and_after(space):
    member = space.member("member")
    space.put(place(space, member), {"roles": ["approver", "author"]})
    changed = space.send("PATCH", "", {"independent_publishing": True, "independent_approval": False})
    assert changed["independent_publishing"] is True
    roles, settings = (space.events(type=kind)[0]["data"] for kind in ("member.changed", "workspace.changed"))
    assert (roles["before"], roles["after"]) == (["member"], ["approver", "author"])
    assert settings == {"before": {"independent_publishing": False}, "after": {"independent_publishing": True}}


def test_a_workspace_can_require_independent_approval(space):
    tool = space.publish()
    agent = space.agent_with(tool, "ask")
    space.send("PATCH", "", {"independent_approval": True})
    call = agent.call(tool)
    with refused(403, saying="independent"):
        space.decide(call)
    space.member("approver").decide(call)
    assert agent.outcome(call)["status"] == "succeeded"


def test_erasure_reaches_an_account_only_from_its_own_former_workspace(space, outsider):
    def erase(place, person):
        with transaction.atomic():
            person_erased.send(None, log_id=place.row.log_id, person_id=person.id, actor=place.subject)

    member = space.member("member")
    email = member.person.email
    with pytest.raises(Refusal, match="Remove them"):
        erase(space, member.person)
    space.delete(place(space, member))
    erase(outsider, member.person)
    assert member.person.email == email
    erase(space, member.person)
    assert not member.person.is_active and member.person.email.endswith("@erased.invalid")
    assert not Subject.objects.filter(name=email).exists()
