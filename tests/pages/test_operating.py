import re

from django.contrib import admin
from django.db import transaction
from django.template.loader import render_to_string

from registry.models import Tool
from tests.pages.scenes import job_tool
from tests.support.visitor import shown_once, text_of, visitor
from workspaces.actors import Actor
from workspaces.selectors import own_subject
from workspaces.services.members import enrol


def test_unknown_outcomes_are_on_the_dashboard_until_they_are_resolved(space, upstream):
    tool, owner, member = job_tool(space, upstream), visitor(space), space.member("member")
    space.grant(agent := member.agent(), tool)
    first, second = (agent.outcome(agent.call(tool, {"scene": f"private {number}"})) for number in range(2))
    assert "2 calls have unknown outcomes" in text_of(owner.get("/admin/"))
    assert first["id"] in text_of(owner.get("/admin/calls/call/?state=unresolved"))
    jobs = "/admin/toolcrib/jobcall/"
    assert "private 0" in text_of(visitor(member).get(f"{jobs}{first['id']}/change/"))
    assert "private 0" not in text_of(owner.get(f"{jobs}{first['id']}/change/"))

    attach = f"{jobs}{first['id']}/give-the-providers-id/"
    assert "You need the permission" in text_of(visitor(member).post(attach, {"task_id": "7"}))
    assert "whole number" in text_of(owner.post(attach, {"task_id": "x", "numeric": "on"}))
    owner.post(attach, {"task_id": "7", "numeric": "on"})
    assert agent.outcome(first)["status"] == "succeeded"
    assert upstream.received[-1].json()["taskId"] == 7
    owner.post(f"{jobs}{second['id']}/close-with-a-note/", {"note": "It was never billed."})
    assert space.events(type="call.resolved")[0]["actor"] == space.subject
    assert "unknown outcome" not in text_of(owner.get("/admin/"))


def test_a_waiting_call_is_cancelled_by_its_own_workspace_only(space, outsider):
    tool = space.publish()
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool)
    path = f"/admin/calls/call/{call['id']}/stop-this-call/"
    assert visitor(outsider).post(path).status_code == 404
    visitor(space).post(path)
    assert agent.outcome(call)["status"] == "cancelled"


def test_budgets_rules_channels_and_webhooks_are_set_and_removed(space, outsider, upstream):
    space.publish(), outsider.publish()
    owner, here, approver = visitor(space), {"workspace": space.row.pk}, space.member("approver")
    tool, foreign = (Tool.objects.get(workspace=one.row, name="pkg:demo:run").pk for one in (space, outsider))

    def only(resource):
        [row] = space.all(resource)
        return row

    budgets, daily = "/admin/calls/budget/", here | {"period": "day"}
    assert "at least one" in text_of(owner.post(budgets + "set-a-budget/", daily))
    assert "valid choice" in text_of(owner.post(budgets + "set-a-budget/", daily | {"tool": foreign, "max_calls": 1}))
    owner.post(budgets + "set-a-budget/", daily | {"tool": tool, "max_calls": 5})
    edit = f"{budgets}{only('budgets/')['id']}/edit-the-budget/"
    assert "You need the permission" in text_of(visitor(approver).post(edit, {"max_calls": 9}))
    owner.post(edit, {"max_calls": 0})
    assert (only("budgets/")["max_calls"], only("budgets/")["tool"]) == (0, "pkg:demo:run")

    rules, named = "/admin/approvals/rule/", own_subject(Actor.of(approver.person), space.row).pk
    terms = {"quorum": 1, "expires_after_seconds": 600, "approvers": [named]}
    owner.post(rules + "set-a-rule/", here | terms | {"tool": tool})
    edit = f"{rules}{only('approval-rules/')['id']}/edit-the-rule/"
    assert re.search(f'value="{named}"[^>]* checked', text_of(owner.get(edit)))
    owner.post(edit, terms | {"independent": "on"})
    assert [only("approval-rules/")[key] for key in ("approvers", "independent")] == [[approver.person.email], True]

    channels, hooks = "/admin/approvals/channel/", "/admin/calls/webhook/"
    address = {"url": f"json://{upstream.host}/hush"}
    assert "hush" not in text_of(owner.post(channels + "add-a-channel/", here | address))
    owner.post(channels + "add-a-channel/", here | address | {"name": "Chat"})
    subject = space.agent().subject.removeprefix("agent:")
    assert shown_once(owner.post(hooks + "add-a-webhook/", {"subject": subject, "url": upstream.url})).startswith(
        "whsec"
    )

    for page, resource in {
        budgets: "budgets/",
        rules: "approval-rules/",
        channels: "channels/",
        hooks: "webhooks/",
    }.items():
        owner.post(f"{page}{only(resource)['id']}/remove/")
        assert space.all(resource) == []


def test_the_deployments_own_tables_are_not_in_the_admin_site(space):
    apps = {model._meta.app_label for model in admin.site._registry}
    assert not apps & {"django_celery_beat", "account", "socialaccount", "mfa", "auth"}
    response = visitor(space).get("/admin/django_celery_beat/periodictask/")
    assert response.status_code == 404 and "There is nothing here" in text_of(response)


def test_the_menu_has_what_the_person_may_use_in_the_chosen_workspace(space, outsider):
    with transaction.atomic():
        enrol(outsider.row, space.person, ["reviewer"], actor=Actor.of(space.person))
    person = visitor(space)
    as_owner, as_reviewer = (text_of(person.get(f"/w/{one.workspace}/", follow=True)) for one in (space, outsider))
    assert f"/w/{space.workspace}/explorer/" in as_owner and "Budgets" in as_owner
    assert f"/w/{outsider.workspace}/review/" in as_reviewer
    assert "Explorer" not in as_reviewer and "Budgets" not in as_reviewer
    assert "/review/" not in text_of(visitor(space.member("approver")).get("/admin/"))


def test_the_pages_of_last_resort_need_no_request_and_no_database():
    assert "Something went wrong</h1>" in render_to_string("500.html")
    assert "out of date</h1>" in render_to_string("403_csrf.html")


def test_an_access_review_fits_a_phone(space, browse):
    space.agent_with(space.publish(package="a-package-with-a-name-as-long-as-people-give-them"))
    page = browse(space.member("reviewer"), narrow=True)
    page.goto(f"/w/{space.workspace}/review/access/")
    for button in (
        page.get_by_label("Keep", exact=True),
        page.get_by_label("Revoke", exact=True),
        page.get_by_text("Sign off", exact=True),
    ):
        box = button.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= page.viewport_size["width"]


def test_an_invitations_link_is_copied_with_a_button(space, browse):
    page = browse(space)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto("/admin/workspaces/member/invite-someone/")
    page.get_by_label("Email").fill("new@example.com")
    page.get_by_label("Member: creates agents").check()
    page.get_by_role("button", name="Invite someone").click()
    page.get_by_role("button", name="Copy").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#secret").inner_text()
    assert "/accounts/join/" in page.locator("#secret").inner_text()


def test_an_empty_list_of_secrets_says_why(space):
    space.publish()
    for person, text in ((space, "set it there"), (space.member("author"), "only for those who manage them")):
        assert text in text_of(visitor(person).get("/admin/registry/secret/"))
