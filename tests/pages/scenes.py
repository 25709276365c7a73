"""Things for the pages to show."""

from tests.support.workspace import Space, package_body

FOLLOWUP = {"capability": "pkg:asking:commit", "params": {"row": 7}}
WORKFLOW = {"start": "start", "poll": "poll", "taskId": "/id", "state": "/state", "succeeded": ["done"]}


def questioner(space, name="agent") -> Space:
    """An agent of a tool that asks whatever question it is called with."""
    source = """const { action, params } = input.request;
        return action === "commit" ? { committed: params } : { ok: true, userInputRequest: params };"""
    actions = [{"id": "ask", "inputSchema": {"type": "object"}}, {"id": "commit", "private": True}]
    actions[1]["inputSchema"] = {"type": "object"}
    agent = space.agent(name)
    space.grant(agent, space.publish(source, "asking", actions=actions))
    return agent


def ask(agent, question, **wording):
    return agent.call("pkg:asking:ask", {"title": "Sure?", **wording, "input": question})


def request_path(space, call):
    return f"/w/{space.workspace}/approvals/{call.get('approval_id') or call['input_id']}/"


def job_tool(space, upstream):
    """The provider gives no id for a start, so its outcome is unknown, and says `done` to a poll."""
    upstream.reply = lambda request: {"state": "done"} if request.path == "/poll" else {}
    source = f"""const {{ action, params }} = input.request;
        const reply = await fetch("{upstream.url}/" + action, {{ method: "POST", body: JSON.stringify(params) }});
        return await reply.json();"""
    actions = [{"id": "render", "workflow": WORKFLOW | {"failed": ["broken"], "intervalSeconds": 0.05}}]
    actions += [{"id": name, "private": True} for name in ("start", "poll")]
    return space.publish(source, "video", actions=actions)


def proposing(owner, author, source, **manifest):
    """The call with which the author's agent asks to publish a new draft of the package `demo`."""
    agent = author.agent("Builder")
    for step in ("update", "publish"):
        owner.grant(agent, f"gateway_capability_packages_{step}")
    updated = agent.call("gateway_capability_packages_update", package_body(source, **manifest))
    assert updated["status"] == "succeeded", updated
    return agent.call("gateway_capability_packages_publish", {"packageId": "demo"})
