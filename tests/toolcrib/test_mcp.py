"""The MCP endpoint and the stdio bridge, through the official Python client."""

import asyncio
import json
import shlex
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from tests.support.mcp import mcp_call, mcp_tools, over_mcp
from tests.support.processes import acting_as, toolcrib

revisions = pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
RUN = "pkg_demo_run"
BLOCKS = [
    {"type": "text", "text": "A chart"},
    {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"},
    {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav", "annotations": {"priority": 1}},
    {"type": "resource", "resource": {"uri": "report://1", "mimeType": "text/csv", "text": "a,b"}},
    {"type": "resource_link", "uri": "https://example.com/report", "name": "report"},
]


def blocks_of(result):
    return [block.model_dump(by_alias=True, exclude_none=True) for block in result.content]


async def waits_for_approval(client, owner):
    assert RUN in [tool.name for tool in (await client.list_tools()).tools]
    waiting = (await client.call_tool(RUN, {"n": 7})).structured_content
    assert waiting["status"] == "pending_approval"
    following = asyncio.create_task(client.call_tool("gateway_calls_get", {"callId": waiting["callId"], "wait": 30}))
    await asyncio.to_thread(owner.decide, {"approval_id": waiting["pendingApprovalId"]})
    assert (await following).structured_content["result"] == {"n": 7}
    return client.protocol_version


@revisions
def test_a_client_lists_calls_and_waits_for_an_approval(space, mode, revision):
    tool = space.publish(action={"outputSchema": {"type": "object", "required": ["n"]}})
    agent = space.agent_with(tool, "ask")
    assert over_mcp(agent, lambda client: waits_for_approval(client, space), mode=mode) == revision


@revisions
def test_a_client_sees_and_calls_only_what_it_was_granted(space, mode, revision):
    agent = space.agent_with(space.publish(action={"inputSchema": {"type": "object", "required": ["n"]}}))
    space.publish(package="other")
    assert set(mcp_tools(agent, mode=mode)) == {RUN, "gateway_calls_get"}
    assert mcp_call(agent, RUN, {"n": 2**60}, mode=mode).structured_content == {"n": 2**60}
    for name, code in [("pkg_other_run", "not_permitted"), (RUN, "invalid_arguments")]:
        result = mcp_call(agent, name, mode=mode)
        assert (result.is_error, result.structured_content["error"]["code"]) == (True, code)


@pytest.mark.parametrize("method", ["tools/list", "tools/call"])
def test_a_bad_token_gets_401(space, method):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"name": RUN}}
    accept = {"Accept": "application/json, text/event-stream"}
    assert space.using("tc_wrong").request("POST", "/mcp/", message, headers=accept).status == 401


@revisions
def test_a_tool_returns_content_blocks_even_with_an_output_schema(space, mode, revision):
    agent = space.agent_with(space.publish(action={"outputSchema": {"type": "object", "required": ["content"]}}))
    result = mcp_call(agent, RUN, {"content": BLOCKS}, mode=mode)
    assert blocks_of(result) == BLOCKS
    assert result.structured_content["text"] == "A chart"
    again = mcp_call(agent, "gateway_calls_get", {"callId": result.structured_content["callId"]}, mode=mode)
    assert blocks_of(again) == BLOCKS


def test_data_that_only_looks_like_blocks_stays_whole(space):
    agent = space.agent_with(space.publish())
    for value in [
        {"content": BLOCKS, "id": 1},
        {"content": [{"type": "text", "text": "bold", "marks": ["strong"]}]},
        {"content": [{"type": "paragraph"}]},
        {"content": [{"text": "no type"}]},
        {"content": []},
    ]:
        assert mcp_call(agent, RUN, value).structured_content == value


def test_connect_prints_configurations_and_the_bridge_serves_both_revisions(space):
    tool = space.publish(action={"approval": "confirm"})
    made = json.loads(toolcrib("connect", "Désk", "--grant", tool, "--json", **acting_as(space)).stdout)
    clients, bearer = made["clients"], f"Bearer {made['token']}"
    assert tomllib.loads(clients["codex"])["mcp_servers"]["toolcrib"]["http_headers"] == {"Authorization": bearer}
    assert shlex.split(clients["claude-code"])[-1] == f"Authorization: {bearer}"
    assert clients["cursor"]["mcpServers"]["toolcrib"]["url"] == f"{space.url}/mcp/"
    bridge = StdioServerParameters(**clients["claude-desktop"]["mcpServers"]["toolcrib"])

    async def bridged(mode):
        async with Client(bridge, mode=mode) as client:
            return await waits_for_approval(client, space)

    assert [asyncio.run(bridged(mode)) for mode in ("legacy", "2026-07-28")] == ["2025-11-25", "2026-07-28"]


def test_the_bridge_says_that_a_token_is_bad(space):
    done = toolcrib("mcp", status=1, **acting_as(space.using("tc_wrong")))
    assert "token" in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("revision", ["2025-03-26", "2025-06-18", "2025-11-25"])
def test_a_plain_call_gets_the_reply_that_the_sdk_would_give(space, revision):
    tool = space.publish()
    blocks = space.publish(f"return {json.dumps({'content': BLOCKS})}", "blocks")
    agent = space.agent_with(tool)
    space.grant(agent, blocks)
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision}

    def reply(name, **optional):
        params = {"name": name, "arguments": {"big": 2**70, "text": "日本語", "none": None}, **optional}
        answer = agent.post(
            "/mcp/", {"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": params}, headers=headers
        )
        answer["result"].get("_meta", {}).get("toolcrib/call", {}).pop("id", None)
        answer["result"]["structuredContent"].pop("callId", None)
        return answer

    for name in (tool, blocks, "unknown"):
        assert reply(name) == reply(name, _meta={"example.com/note": 1})  # Only the second goes through the SDK.


def test_no_argument_is_offered_for_mirroring_in_a_header(space):
    schema = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
    agent = space.agent_with(space.publish(action={"inputSchema": schema}))
    assert mcp_tools(agent, mode="auto")[RUN].input_schema["properties"] == {"region": {"type": "string"}}
    assert mcp_call(agent, RUN, {"region": "eu"}, mode="auto").structured_content == {"region": "eu"}
