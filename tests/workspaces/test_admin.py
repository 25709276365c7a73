"""The admin pages for people, agents and grants."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.visitor import shown_once, text_of, visitor
from tests.support.workspace import refused

PEOPLE, GRANTS = "/admin/workspaces", "/admin/grants"
HOSTILE = '<img src=x onerror="alert(1)">'
LISTS = [
    *(f"{PEOPLE}/{model}/" for model in ("member", "invitation", "workspacegroup", "agent", "token", "workspace")),
    *(f"{GRANTS}/{model}/" for model in ("grant", "definition", "holding")),
    f"{GRANTS}/grant/matrix/",
    f"{GRANTS}/grant/grant-a-tool/",
    f"{GRANTS}/holding/give-a-permission/",
]


def id_of(holder):
    return holder.subject.partition(":")[2]


def done(response):
    assert response.status_code == 302, response.context["form"].errors if response.context else text_of(response)


def populate(space, tool, name):
    member, agent = space.member("member"), space.agent(name)
    group = space.post("groups/", {"name": name, "members": [member.subject]})
    space.post("invitations/", {"email": f"x{member.person.email}", "roles": ["member"]})
    space.post("permissions/", {"holder": group["holder"], "permission": "use_agent", "object": agent.subject})
    space.post("permissions/", {"holder": member.subject, "permission": "approve_call", "object": f"tool:{tool}"})
    space.post("definitions/", {"agent": agent.subject, "grants": [{"tool": tool, "condition": f"args.a == '{name}'"}]})


def test_an_owner_runs_a_workspace_from_the_pages(space):
    tool, member, owner = space.publish(), space.member("member"), visitor(space)
    here = {"workspace": space.row.pk}
    agent = space.using(
        shown_once(owner.post(f"{PEOPLE}/agent/create-an-agent/", {**here, "name": "a", "kind": "agent"}))
    )
    agent_id = space.all("agents/")[0]["id"]
    done(owner.post(f"{GRANTS}/grant/grant-a-tool/", {"subject": agent_id, "tool": tool, "days": 3}))
    assert agent.call(tool)["status"] == "succeeded"

    done(owner.post(f"{GRANTS}/definition/publish-a-definition/", {"agent": agent_id}))
    done(
        owner.post(f"{GRANTS}/grant/", {"action": "revoke_selected", "_selected_action": space.all("grants/")[0]["id"]})
    )
    with refused(403):
        agent.call(tool)
    done(owner.post(f"{GRANTS}/definition/{space.all('definitions/')[0]['id']}/return-to-this-version/"))
    assert agent.call(tool)["status"] == "succeeded"
    done(owner.post(f"{GRANTS}/grant/{space.all('grants/')[0]['id']}/revoke/"))
    done(owner.post(f"{PEOPLE}/token/{agent.get('/api/v1/me/')['token_id']}/revoke/"))
    assert shown_once(owner.post(f"{PEOPLE}/token/issue-a-token/", {"subject": agent_id, "days": 1})).startswith("tc_")
    done(owner.post(f"{PEOPLE}/agent/{agent_id}/suspend/"))

    done(owner.post(f"{PEOPLE}/workspacegroup/create-a-group/", {**here, "name": "Night shift"}))
    group = space.all("groups/")[0]
    done(owner.post(f"{PEOPLE}/workspacegroup/{group['id']}/choose-members/", {"members": [id_of(member)]}))
    permission = {"holder": f"{space.workspace} {group['holder']}", "object": f"{space.workspace} workspace"}
    done(owner.post(f"{GRANTS}/holding/give-a-permission/", {**permission, "permission": "review_log"}))
    assert member.events(type="group.changed")
    done(owner.post(f"{GRANTS}/holding/{member.all('permissions/')[0]['id']}/take-back/"))
    done(owner.post(f"{PEOPLE}/workspacegroup/{group['id']}/delete-group/"))

    invitation = {**here, "email": "new@example.com", "roles": ["author"]}
    assert "/accounts/join/" in shown_once(owner.post(f"{PEOPLE}/member/invite-someone/", invitation))
    done(owner.post(f"{PEOPLE}/invitation/{space.all('invitations/')[0]['id']}/withdraw/"))
    row = space.all("members/")[0]["id"]
    done(owner.post(f"{PEOPLE}/member/{row}/change-roles/", {"roles": ["approver"]}))
    done(owner.post(f"{PEOPLE}/member/{row}/remove/"))
    done(
        owner.post(f"{PEOPLE}/workspace/{space.row.pk}/change-settings/", {"name": "New", "independent_approval": "on"})
    )

    assert {event["type"] for event in space.events(actor=space.subject)} >= {
        *("agent.created", "agent.suspended", "grant.created", "grant.revoked", "definition.published"),
        *("token.revoked", "group.created", "group.deleted", "permission.given", "permission.revoked"),
        *("invitation.withdrawn", "member.changed", "member.removed", "workspace.changed"),
    }


def test_a_page_has_the_services_checks_and_shows_their_refusals(space):
    member = space.member("member")
    remove_owner = f"{PEOPLE}/member/{space.all('members/')[-1]['id']}/remove/"
    assert remove_owner in text_of(visitor(space).get(remove_owner.replace("remove", "change")))
    assert remove_owner not in text_of(visitor(member).get(remove_owner.replace("remove", "change")))
    assert "manage_members" in text_of(visitor(member).post(remove_owner))
    assert "needs an owner" in text_of(visitor(space).post(remove_owner))
    assert len(space.all("members/")) == 2


def test_forms_offer_and_accept_nothing_of_another_workspace(space, outsider):
    tool, owner = space.publish(), visitor(space)
    for page, fields in [
        (f"{GRANTS}/grant/grant-a-tool/", {"subject": id_of(outsider.agent()), "tool": tool}),
        (f"{PEOPLE}/agent/create-an-agent/", {"workspace": outsider.row.pk, "name": "a", "kind": "agent"}),
    ]:
        assert "Select a valid choice" in text_of(owner.post(page, fields))


def test_text_stays_text_and_queries_do_not_grow_with_rows(space):
    tool, owner = space.publish(), visitor(space)

    def queries(page):
        with CaptureQueriesContext(connection) as made:
            response = owner.get(page)
        assert response.status_code == 200 and HOSTILE not in text_of(response), page
        return len(made)

    populate(space, tool, HOSTILE)
    for page in LISTS:  # Django reads each content type once in a process.
        queries(page)
    few = {page: queries(page) for page in LISTS}
    for number in range(3):
        populate(space, tool, f"more {number}")
    assert {page: queries(page) for page in LISTS} == few
    for model, route in {"grant": "grants/", "definition": "definitions/", "holding": "permissions/"}.items():
        queries(f"{GRANTS}/{model}/{space.all(route)[-1]['id']}/change/")
    assert "when args.a == &#x27;more 2&#x27;" in text_of(owner.get(f"{GRANTS}/grant/matrix/"))
