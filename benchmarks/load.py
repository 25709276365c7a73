"""The one client that loads every gateway. Each call carries a value of its own, and its reply must hold it."""

import asyncio
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import aiohttp
import orjson
import psutil

MCP_REVISION = "2025-11-25"
_numbers = itertools.count()


@dataclass(frozen=True)
class Target:
    url: str
    token: str
    body: Callable[[dict[str, Any]], Any]
    """From a call's arguments."""
    is_right: Callable[[Any, dict[str, Any]], bool]
    """From the reply and the arguments."""
    headers: dict[str, str] = field(default_factory=dict)


def mcp(
    url: str, token: str, method: str, params: Callable[[Any], Any], is_right: Callable[[Any, Any], bool]
) -> Target:
    return Target(
        f"{url}/mcp/",
        token,
        lambda arguments: {"jsonrpc": "2.0", "id": next(_numbers), "method": method, "params": params(arguments)},
        lambda reply, arguments: is_right(reply["result"], arguments),
        {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": MCP_REVISION},
    )


def mcp_call(url: str, token: str, tool: str, wrap: Callable[[Any], Any] = lambda value: value) -> Target:
    """`wrap` gives the tool's arguments, from the value that it should echo."""

    def echoed(result: Any, value: Any) -> bool:
        return not result.get("isError") and value["text"] in result["content"][0]["text"]

    return mcp(url, token, "tools/call", lambda value: {"name": tool, "arguments": wrap(value)}, echoed)


def on_latest_revision(call: Target) -> Target:
    """The same MCP call, as revision 2026-07-28 has it sent."""
    revision, prefix = "2026-07-28", "io.modelcontextprotocol/"
    meta = {f"{prefix}protocolVersion": revision, f"{prefix}clientCapabilities": {}}

    def body(arguments: dict[str, Any]) -> Any:
        (message := call.body(arguments))["params"]["_meta"] = meta
        return message

    routing = {"Mcp-Method": "tools/call", "Mcp-Name": call.body({})["params"]["name"]}
    return replace(call, body=body, headers={**call.headers, **routing, "MCP-Protocol-Version": revision})


def mcp_list(url: str, token: str, count: int) -> Target:
    return mcp(url, token, "tools/list", lambda _: {}, lambda result, _: len(result["tools"]) >= count)


def rest_call(url: str, token: str, workspace: str, tool: str, wait: int | None = None) -> Target:
    return Target(
        f"{url}/api/v1/workspaces/{workspace}/calls/" + (f"?wait={wait}" if wait else ""),
        token,
        lambda arguments: {"tool": tool, "arguments": arguments},
        lambda reply, arguments: reply["status"] == "succeeded" and reply["result"] == arguments,
    )


@dataclass(frozen=True)
class Figures:
    rate: float
    p50: float
    p99: float
    calls: int


def family(pids: Sequence[int]) -> list[psutil.Process]:
    return [each for pid in pids for each in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True))]


def cpu_seconds(pids: Sequence[int]) -> float:
    total = 0.0
    for process in family(pids):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


async def _drive(target: Target, clients: int, seconds: float, size: int) -> list[float]:
    latencies: list[float] = []
    headers = {"Authorization": f"Bearer {target.token}", "Content-Type": "application/json", **target.headers}
    end = time.perf_counter() + seconds

    async def client(session: aiohttp.ClientSession) -> None:
        while (start := time.perf_counter()) < end:
            arguments = {"text": f"call-{next(_numbers)}-".ljust(size, "x")}
            async with session.post(target.url, data=orjson.dumps(target.body(arguments))) as response:
                data = await response.read()
            latencies.append(time.perf_counter() - start)
            if response.status != 200 or not target.is_right(orjson.loads(data), arguments):
                raise RuntimeError(f"{target.url} gave a wrong reply: {response.status} {data[:500]!r}")

    async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    return latencies


def measure(target: Target, *, clients: int, seconds: float, size: int = 0, warm_up: float = 1.5) -> Figures:
    """The rate counts the time until the last reply."""
    asyncio.run(_drive(target, clients, warm_up, size))
    start = time.perf_counter()
    latencies = sorted(asyncio.run(_drive(target, clients, seconds, size)))
    elapsed, count = time.perf_counter() - start, len(latencies)
    return Figures(count / elapsed, 1000 * statistics.median(latencies), 1000 * latencies[int(count * 0.99)], count)
