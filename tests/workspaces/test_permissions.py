"""Permissions on single objects, for people and groups."""

from tests.support.workspace import package_body, refused


def permit(giver, holder, permission, on):
    return giver.post(
        "permissions/", {"holder": getattr(holder, "subject", holder), "permission": permission, "object": on}
    )


def edit(person, package):
    return person.put(f"packages/{package}/", package_body("return 2;", package))


def test_a_permission_covers_one_package_until_it_is_taken_back(space):
    space.publish(package="one"), space.publish(package="two")
    member = space.member("member")
    held = permit(space, member, "edit_package", "package:one")
    assert permit(space, f"user:{member.person.email.upper()}", "edit_package", "package:one") == held
    assert member.all("permissions/") == [held]
    edit(member, "one")
    for attempt in (lambda: edit(member, "two"), lambda: member.post("packages/one/publish/")):
        with refused(403):
            attempt()
    space.delete(f"permissions/{held['id']}/")
    with refused(403):
        edit(member, "one")
    assert [len(space.events(type=f"permission.{kind}")) for kind in ("given", "revoked")] == [1, 1]


def test_a_group_lets_its_members_approve_one_tool(space):
    one, two = space.publish(package="one"), space.publish(package="two")
    member, agent = space.member("member"), space.agent_with(one, "ask")
    space.grant(agent, two, "ask")
    group = space.post("groups/", {"name": "Finance", "members": [member.subject]})
    permit(space, "group:Finance", "approve_call", f"tool:{one}")
    member.decide(agent.call(one))
    with refused(404):
        member.decide(agent.call(two))
    space.delete(f"groups/{group['id']}/")
    with refused(404):
        member.decide(agent.call(one, {"again": True}))


def test_one_log_can_be_opened_to_one_person(space):
    member = space.member("member")
    permit(space, member, "review_log", "workspace")
    assert member.events(type="permission.given")[0]["data"]["holder"] == member.subject


def test_nobody_hands_out_what_they_lack(space):
    author, manager, approver = space.member("author"), space.member("member"), space.member("approver")
    tool = author.publish()
    permit(space, manager, "manage_members", "workspace")
    group = space.post("groups/", {"name": "granters"})
    held = permit(space, group["holder"], "grant_tool", "workspace")
    permit(author, manager, "edit_package", "package:demo")
    for attempt in (
        lambda: permit(author, author, "grant_tool", f"tool:{tool}"),
        lambda: permit(manager, manager, "publish_package", "package:demo"),
        lambda: permit(manager, manager, "edit_package", "workspace"),
        lambda: permit(approver, author, "approve_call", f"tool:{tool}"),
        lambda: permit(author, manager, "act_for_senders", author.agent().subject),
        lambda: manager.put(f"groups/{group['id']}/", {"members": [manager.subject]}),
        lambda: manager.delete(f"permissions/{held['id']}/"),
    ):
        with refused(403):
            attempt()


def test_a_reviewer_is_read_only_whatever_they_hold(space):
    tool, reading = space.publish(), space.publish(package="reads", action={"readOnlyHint": True})
    member = space.member("member")
    permit(space, member, "edit_package", "package:demo")
    space.grant(member, tool), space.grant(member, reading)
    assert member.call(tool)["status"] == "succeeded"
    row = next(row for row in space.all("members/") if row["subject"] == member.subject)
    space.put(f"members/{row['id']}/", {"roles": ["reviewer"]})
    for attempt in (lambda: edit(member, "demo"), lambda: member.call(tool)):
        with refused(403):
            attempt()
    assert member.call(reading)["status"] == "succeeded"
    with refused(400, saying="read-only"):
        permit(space, member, "grant_tool", "workspace")


def test_bad_holders_and_objects_are_named(space, outsider):
    space.publish()
    with refused(400, saying="edit_package"):
        permit(space, space, "approve_call", "package:demo")
    with refused(400, saying="fixed"):
        permit(space, "group:member", "grant_tool", "workspace")
    with refused(404):
        permit(space, outsider, "review_log", "workspace")
    with refused(404):
        space.post("groups/", {"name": "mixed", "members": [outsider.subject]})
    with refused(409):
        space.post("groups/", {"name": "Owner"})
