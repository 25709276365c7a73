"""The day of an owner, an author, an approver and a reviewer, in a browser."""

import re

from playwright.sync_api import expect

from tests.pages.scenes import ask, proposing, questioner, request_path
from tests.support.workspace import eventually, package_body

ORDER = {"type": "object", "required": ["order"], "properties": {"order": {"type": "integer"}}}


def go(page, *titles):
    """Through the sidebar."""
    for title in titles:
        menu = page.get_by_role("navigation", name="Main")
        menu.locator("a:visible, summary", has_text=re.compile(title)).first.click()


def press(page, name):
    page.locator("#main").get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.locator("#main").get_by_role("link", name=name).first.click()


def test_an_owner_sets_up_an_agent_tries_it_and_watches_its_budget(space, browse):
    tool = space.publish("console.log('looked'); return { data: input.request.params };", action={"inputSchema": ORDER})
    page = browse(space)
    page.goto("/")
    follow(page, "Create an agent")
    page.locator("#header-inner").get_by_role("link", name="Create an agent").click()
    page.get_by_label("Name").fill("Returns desk")
    press(page, "Create an agent")
    expect(page.locator("#secret")).to_contain_text("tc_")

    go(page, "Grants")
    follow(page, "Grant a tool")
    page.locator("[name=subject]").select_option(label="Returns desk (agent in Test)")
    page.locator("[name=tool]").select_option(tool)
    page.locator("[name=mode]").select_option("allow")
    press(page, "Grant a tool")
    go(page, "Settings", "Budgets")
    follow(page, "Set a budget")
    page.get_by_label("Calls in each period").fill("1")
    press(page, "Set a budget")

    go(page, "Explorer")
    press(page, "Start a session")
    page.get_by_label("order").fill("1042")
    press(page, "Call")
    for shown in ("Succeeded", "1042", "looked", "1.0.0", "sha256:", "of CPU"):
        expect(page.locator("#outcome")).to_contain_text(shown)
    press(page, "Call")
    expect(page.locator("#call")).to_contain_text("allows 1 call each day")

    go(page, "Dashboard")
    follow(page, "See usage")
    expect(page.locator("#groups")).to_contain_text("Returns desk")
    expect(page.locator("#budgets")).to_contain_text("1 of 1 calls today")


def test_an_approver_on_a_phone_sees_requests_arrive_and_keeps_what_they_type(space, browse):
    tool, colleague = space.publish(), space.member("approver")
    space.post("approval-rules/", {"quorum": 2})
    agent, page = space.agent_with(tool, "ask"), browse(space.member("approver"), narrow=True, dark=True)
    page.goto("/admin/")
    page.get_by_role("button", name="Menu", exact=True).press("Enter")
    go(page, "Approvals")
    expect(page.get_by_text("Nothing waits on you")).to_be_visible()
    call = agent.call(tool, {"file": "invoice\u202efdp.exe"})
    follow(page, "asks to call")
    expect(page.locator("#arguments")).to_contain_text("invoiceU+202Efdp.exe")

    page.get_by_label("Reason").fill("I rang")
    colleague.decide(call, reason="Looks right")
    expect(page.locator("#facts")).to_contain_text("1 of 2")
    page.keyboard.type(" the customer")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("You approved the request.")).to_be_visible()
    assert agent.outcome(call)["status"] == "succeeded"
    assert space.get(f"approvals/{call['approval_id']}/")["decisions"][1]["reason"] == "I rang the customer"

    asker = questioner(space)
    question = ask(asker, {"kind": "multi_choice", "choices": [{"id": "a", "label": "Alpha"}, {"id": "b"}]})
    follow(page, "has a question")
    page.get_by_label("Alpha").check()
    asker.post(f"calls/{question['id']}/cancel/")
    expect(page.locator("#buttons")).to_have_text("This request no longer waits on anyone.")
    expect(page.get_by_label("Alpha")).to_be_checked()


def test_an_author_edits_and_publishes_and_their_agent_proposes_the_next_version(space, browse):
    author = space.member("author")
    author.post("packages/", package_body("return { rate: 1 };"))
    page = browse(author)
    page.goto("/admin/")
    go(page, "Tools", "Packages")
    follow(page, "demo")
    follow(page, "Edit source")
    page.get_by_label("guest.js").fill("return { rate: 5 };")
    press(page, "Edit source")
    go(page, "Packages")
    follow(page, "demo")
    follow(page, re.compile("^Publish$"))
    expect(page.locator("#content")).to_contain_text("rate: 5")
    press(page, "Publish")
    expect(page.get_by_text("Version 1.0.0 is published.")).to_be_visible()

    call = proposing(space, author, "return { rate: 7 }; // \u2066", version="1.1.0")
    page = browse(space)
    page.goto(request_path(space, call))
    expect(page.locator("#differences .removed", has_text="rate: 5")).to_be_visible()
    expect(page.locator("#differences .added", has_text="rate: 7")).to_contain_text("U+2066")
    with page.expect_download() as download:
        follow(page, "Download as ZIP")
    assert b"rate: 7" in download.value.path().read_bytes()
    press(page, "Approve")
    expect(page.get_by_text("You approved the request.")).to_be_visible()
    assert author.outcome(call)["status"] == "succeeded"


def test_a_reviewer_follows_a_call_takes_a_report_and_hands_a_revocation_to_an_owner(space, browse):
    tool = space.publish()
    agent = space.agent_with(tool, "ask")
    call = agent.call(tool, {"order": 7})
    space.decide(call, reason="As agreed")
    agent.outcome(call)
    eventually(lambda: space.request("GET", f"audit/receipts/{call['id']}/").status == 200)
    page = browse(space.member("reviewer"))
    page.goto("/admin/")
    go(page, "Compliance review")
    page.locator(f"a[href*='/review/calls/{call['id']}']").first.click()
    expect(page.locator("#content")).to_contain_text("As agreed")

    follow(page, "Reports")
    page.locator("a[href*='/reports/approvals/']").click()
    with page.expect_download() as download:
        follow(page, re.compile("CSV"))
    assert tool in download.value.path().read_text(encoding="utf-8-sig")

    follow(page, "Access review")
    page.get_by_label("Revoke", exact=True).check()
    press(page, "Sign off")
    expect(page.get_by_text("Waiting for an owner to revoke")).to_be_visible()

    page = browse(space)
    page.goto("/admin/")
    follow(page, "See the review")
    follow(page, "Open to revoke")
    follow(page, "Revoke")
    press(page, "Revoke")
    go(page, "Dashboard")
    expect(page.locator("#attention")).to_contain_text("Nothing in Test needs you now")
    assert agent.get("tools/")["results"] == []
