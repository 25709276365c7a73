"""The official MCP client, used from plain tests."""

import asyncio

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


def over_mcp(space, work, **options):
    """Connect with the token of `space`, and return `await work(client)`."""

    async def connected():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {space.token}"}, timeout=60, verify=False) as http,
            Client(streamable_http_client(f"{space.url}/mcp/", http_client=http), **options) as client,
        ):
            return await work(client)

    return asyncio.run(connected())


def mcp_call(space, tool, arguments=None, **options):
    return over_mcp(space, lambda client: client.call_tool(tool, arguments or {}), **options)


def mcp_tools(space, **options):
    return {tool.name: tool for tool in over_mcp(space, lambda client: client.list_tools(), **options).tools}
