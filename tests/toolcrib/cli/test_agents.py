from tests.support.authoring import toolcrib, toolcrib_json


def test_connect_creates_nothing_if_a_tool_cannot_be_granted(space):
    tool, member = space.publish(), space.member("member")
    missing = toolcrib("connect", "--grant", tool, "--grant", "pkg:no:such", space=space, status=1).stderr
    assert "Nothing was created" in missing and "pkg:no:such" in missing
    assert "Nothing was created" in toolcrib("connect", "--grant", tool, space=member, status=1).stderr
    assert space.all("agents/") == space.all("grants/") == []


def test_no_second_agent_gets_a_name(space):
    tool = space.publish()
    made = toolcrib_json("connect", "D\u00e9sk", "--grant", tool, "--grant", tool, "--json", space=space)
    for command in ("connect", "agent"):
        said = toolcrib(command, "De\u0301sk", space=space, status=1).stderr
        assert f"{made['subject']} already has this name" in said
    assert len(space.all("agents/")) == len(space.all("grants/")) == 1


def test_api_sends_a_request_and_shows_a_refusal(space):
    name = "\u5de5\u5177 \u202e"
    shown = toolcrib("api", "post", "agents/", "-", stdin=f'{{"name": "{name}"}}', space=space).stdout
    assert "\\u202e" in shown and "\u202e" not in shown
    [agent] = toolcrib_json("api", "GET", "agents/", space=space)["results"]
    assert agent["name"] == name
    assert toolcrib("api", "DELETE", f"agents/{agent['id']}/", space=space).stdout == ""
    assert "name" in toolcrib("api", "POST", "agents/", space=space, status=1).stderr
