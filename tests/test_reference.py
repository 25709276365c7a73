"""The published examples of capability packages, run with only their addresses changed."""

import json
import re

import pytest

from tests.support.mcp import mcp_call, mcp_tools

pytestmark = pytest.mark.shared


def between(text, start, end):
    return text[text.index(start) : text.index(end, text.index(start))].strip()


@pytest.fixture
def capabilities(shared):
    return next((shared / "reference").glob("000_*")).read_text()


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_minimal_package_runs_over_rest_and_mcp(space, upstream, capabilities, mode):
    manifest = json.loads(between(capabilities, '{\n  "packageId"', "Runtime Code"))
    source = re.sub(r"https://[^/]+", upstream.url, between(capabilities, "const key =", "Register and Publish"))
    package, [secret] = manifest["packageId"], manifest["auth"]["secrets"]
    upstream.reply = lambda request: {"viewer": "ada", "sent": request.headers["authorization"]}
    space.post("packages/", {"manifest": manifest, "runtime": {"kind": "javascript", "source": source}})
    space.put(f"packages/{package}/secrets/{secret['name']}/", {"value": "key-0123456789"})
    [tool] = space.post(f"packages/{package}/publish/")["tools"]
    agent = space.agent()
    assert space.post("grants/", {"subject": agent.subject, "tool": tool})["mode"] == "allow"

    result = agent.call(tool)["result"]
    assert (result["viewer"], upstream.received[0].headers["authorization"]) == ("ada", "key-0123456789")
    assert "key-0123456789" not in str([result, space.events()])
    [name] = mcp_tools(agent, mode=mode).keys() - {"gateway_calls_get"}
    assert mcp_call(agent, name, mode=mode).structured_content == result


def test_the_approve_or_reject_question_runs_its_followup(space, capabilities):
    question = between(capabilities, "return {\n  ok: true,\n  userInputRequest", "Approve/reject prompts")
    _, package, commit = re.search(r'capability: "(.*?)"', question)[1].split(":")
    source = f'if (input.request.action === "{commit}") return input.request.params;\n{question}'
    tool = space.publish(source, package, actions=[{"id": "ask"}, {"id": commit}])
    agent = space.agent_with(tool)
    space.grant(agent, f"pkg:{package}:{commit}", "ask")
    call = agent.call(tool)
    shown = space.decide(call)["prompt"]["input"]["choices"][0]["followup"]["params"]
    assert agent.outcome(call)["result"] == shown != {}


def test_the_storage_example_reaches_its_secret_address(space, upstream, shared):
    text = next((shared / "reference").glob("001_*")).read_text()
    secrets = {"storage_api_url": f"{upstream.url}/private-path/", "storage_api_token": "token-0123456789"}
    auth = {"type": "api_key", "secrets": [{"name": name} for name in secrets]}
    tool = space.publish(between(text, "const baseUrl", "Staged Mutation Lifecycle"), auth=auth)
    for name, value in secrets.items():
        space.put(f"packages/demo/secrets/{name}/", {"value": value})
    assert space.agent_with(tool).call(tool)["status"] == "succeeded"
    [sent] = upstream.received
    assert (sent.path, sent.json()["workspaceId"]) == ("/private-path/mutation.stage", str(space.row.id))
    assert "private-path" not in str(space.events())
