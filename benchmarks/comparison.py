"""Toolcrib beside ContextForge: in turn, on the same machine, with the same client."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context

import psutil

from benchmarks import load, peer, stack
from benchmarks.gateway import Gateway
from benchmarks.load import Figures, Target

LISTED = 500
ROUNDS = 3


@dataclass(frozen=True)
class Line:
    work: str
    ours: str
    against: str
    ratio: float
    bound: float | None = None
    at_most: bool = False

    def cells(self) -> list[str]:
        figures = [self.work, self.ours, self.against, f"{self.ratio:.2f}"]
        if self.bound is None:
            return [*figures, "None", ""]
        met = self.ratio <= self.bound if self.at_most else self.ratio >= self.bound
        target = f"{'≤' if self.at_most else '≥'} {self.bound:g}"
        return [*figures, target, "met" if met else "MISSED"]


def typical(target: Target, pids: Sequence[int], clients: int, seconds: float = 4) -> Figures:
    """The round with the median rate."""
    rounds = [
        load.measure(target, pids, clients=clients, seconds=seconds, warm_up=0.2 if n else 2) for n in range(ROUNDS)
    ]
    return sorted(rounds, key=lambda figures: figures.rate)[ROUNDS // 2]


def megabytes(processes: list[psutil.Process]) -> float:
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def web_and_workers(gateway: Gateway) -> list[psutil.Process]:
    return load.family([*_named(gateway, "web"), *_named(gateway, "worker")])


def _named(gateway: Gateway, word: str) -> list[int]:
    return [child.pid for child in stack.processes(gateway.pid, word)]


def where_time_goes(gateway: Gateway, target: Target) -> Iterator[list[str]]:
    groups = {word: _named(gateway, word) for word in ("web", "worker", "postgres", "valkey-server", "beat")}
    before = {word: load.cpu_seconds(pids) for word, pids in groups.items()}
    calls = load.measure(target, [], clients=16, seconds=5, warm_up=0).calls
    for word, pids in groups.items():
        yield [word, f"{1000 * (load.cpu_seconds(pids) - before[word]) / calls:.2f}"]


@dataclass
class Common:
    """What both gateways are measured on."""

    many: Figures
    one: Figures
    memory: float
    listing: Figures = field(init=False)
    start_seconds: float = 0


def of_peer(echo_url: str) -> Common:
    with peer.running() as running:
        target = running.add_tool("echo", f"{echo_url}/echo")
        many = typical(target, running.pids, 16)
        figures = Common(many, typical(target, running.pids, 1, 2), megabytes(load.family([running.gateway_pid])))
        for number in range(1, LISTED):
            running.add_tool(f"echo{number}", f"{echo_url}/echo")
        figures.listing = typical(load.mcp_list(running.admin.url, running.admin.token, LISTED), running.pids, 1, 1)
        figures.start_seconds = running.start_seconds
        return figures


def of_ours(gateway: Gateway, start_seconds: float) -> Common:
    pids, target = [gateway.pid], gateway.js_tool()
    figures = Common(typical(target, pids, 16), typical(target, pids, 1, 2), megabytes(web_and_workers(gateway)))
    lister = gateway.agent_with(gateway.publish("many", [f"echo{number}" for number in range(LISTED)]))
    figures.listing = typical(load.mcp_list(lister.url, lister.token, LISTED), pids, 1, 1)
    figures.start_seconds = start_seconds
    return figures


def memory_with_every_runtime(gateway: Gateway, theirs: Common) -> Line:
    for target in filter(None, [gateway.python_tool(), gateway.zod_tool()]):
        load.measure(target, [], clients=16, seconds=6)
    ours = megabytes(web_and_workers(gateway))
    work = "Memory, with Python and zod tools in use too"
    return Line(work, f"{ours:.0f} MB", f"ContextForge: {theirs.memory:.0f}", ours / theirs.memory)


def side_by_side(ours: Common, theirs: Common) -> Iterator[Line]:
    for work, unit, mine, other, bound, at_most in [
        ("MCP call, 16 clients", "calls/s", ours.many.rate, theirs.many.rate, 2, False),
        ("Its p99", "ms", ours.many.p99, theirs.many.p99, 0.25, True),
        ("MCP call, 1 client, p50", "ms", ours.one.p50, theirs.one.p50, 1, True),
        (f"Listing {LISTED} tools", "lists/s", ours.listing.rate, theirs.listing.rate, 5, False),
        ("Memory of web and workers (PSS)", "MB", ours.memory, theirs.memory, 0.5, True),
        ("Second start, until ready", "s", ours.start_seconds, theirs.start_seconds, 1, True),
    ]:
        yield Line(work, f"{mine:,.1f} {unit}", f"ContextForge: {other:,.1f}", mine / other, bound, at_most)


def beside(work: str, target: Target, base: Target, bound: float | None = None, base_name: str = "JS over MCP") -> Line:
    """Rounds of the two alternate, so that a drift in the machine's speed favours neither."""
    pairs = [
        [load.measure(each, [], clients=16, seconds=2.5, warm_up=0.2 if n else 1).rate for each in (target, base)]
        for n in range(ROUNDS)
    ]
    rate, base_rate = map(statistics.median, zip(*pairs, strict=True))
    return Line(work, f"{rate:,.0f} calls/s", f"{base_name}: {base_rate:,.0f}", rate / base_rate, bound)


def other_tools(gateway: Gateway, base: Target, tool: str) -> Iterator[Line]:
    yield beside("The same call over REST", gateway.over_rest(tool), base, 0.8)
    yield beside("An imported OpenAPI action", gateway.openapi_tool(), base, 0.8)
    yield beside("A Python tool", gateway.python_tool(), base, 0.5)
    if zod := gateway.zod_tool():
        yield beside("A TypeScript tool with zod", zod, base, 0.5)
    yield beside("On MCP revision 2026-07-28", load.on_latest_revision(base), base)
    for unit, limit in (("calls", "max_calls"), ("CPU time", "max_cpu_seconds")):
        agent = gateway.agent_with([tool])
        gateway.owner.post("budgets/", {"agent": agent.get("/api/v1/me/")["subject"], limit: 10**8})
        yield beside(f"Under a budget of {unit}", load.mcp_call(agent.url, agent.token, tool), base)


def waiting(gateway: Gateway, slow_tool: str) -> Line:
    rate = load.measure(gateway.over_mcp(slow_tool), [gateway.pid], clients=100, seconds=10, warm_up=3).rate
    return Line("100 clients, 500 ms upstream", f"{rate:.0f} calls/s", "The ideal: 200", rate / 200, 0.85)


def sessions(gateway: Gateway, tool: str) -> Iterator[Line]:
    """An agent in a conversation makes few calls with any one token, and fewer in any one turn."""
    owner, agent = gateway.owner, gateway.agent_with([tool]).get("/api/v1/me/")["subject"]

    def timed(token: str) -> float:
        start = time.perf_counter()
        call = owner.using(token).call(tool, {"text": "a"})
        elapsed = time.perf_counter() - start
        if call["result"] != {"text": "a"}:
            raise RuntimeError(f"A wrong reply: {call}")
        return 1000 * elapsed

    def conversation() -> tuple[float, float, float]:
        session = owner.post("sessions/", {"agent": agent})
        first = timed(session["token"])
        owner.post(f"sessions/{session['id']}/turns/")
        times = first, timed(session["token"]), timed(session["token"])
        owner.delete(f"sessions/{session['id']}/")
        return times

    *firsts, later = map(statistics.median, zip(*(conversation() for _ in range(60)), strict=True))
    for what, first in zip(("session", "turn"), firsts, strict=True):
        yield Line(f"The first call of a {what}, p50", f"{first:.1f} ms", f"A later one: {later:.1f}", first / later)


def _flood(url: str, token: str, workspace: str, tool: str, seconds: float) -> int:
    return load.measure(
        load.rest_call(url, token, workspace, tool, wait=300), [], clients=100, seconds=seconds, warm_up=0
    ).calls


def flooded(gateway: Gateway, quick: Target) -> Iterator[Line]:
    """From each flood's first call on, when no worker has yet seen its tool."""
    with ProcessPoolExecutor(1, get_context("spawn")) as other_client:
        other_client.submit(megabytes, []).result()  # It has started, and imported this module.
        for steps in (5_000_000, 500_000):
            burner, tool = gateway.burner(steps)
            idle = load.measure(quick, [], clients=1, seconds=10)
            flood = other_client.submit(_flood, burner.url, burner.token, burner.workspace, tool, 10)
            busy = load.measure(quick, [], clients=1, seconds=10, warm_up=0)
            flood.result()
            cost = burner.call(tool, {"text": ""})["usage"]["cpu_ms"]
            work = f"Quick calls' p99, while 100 clients of another workspace burn {cost:.0f} ms a call"
            yield Line(work, f"{busy.p99:.1f} ms", f"Idle: {idle.p99:.1f}", busy.p99 / idle.p99, 5, at_most=True)


def endurance(gateway: Gateway, target: Target, calls: int) -> Line:
    load.measure(target, [], clients=16, seconds=10)
    before, made = megabytes(web_and_workers(gateway)), 0
    while made < calls:
        made += load.measure(target, [], clients=16, seconds=5, warm_up=0).calls
    after = megabytes(web_and_workers(gateway))
    return Line(
        f"Memory after {made:,} more calls",
        f"{after:.0f} MB",
        f"Before: {before:.0f}",
        after / before,
        1.05,
        at_most=True,
    )


def help_screen() -> Line:
    def quickest(*words: str) -> float:
        times = []
        for _ in range(15):
            start = time.perf_counter()
            subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times)

    ours, bare = quickest("-P", "-m", "toolcrib", "--help"), quickest("-c", "")
    return Line("`toolcrib --help`", f"{ours:.0f} ms", f"Bare Python: {bare:.0f}", ours / bare, 10, at_most=True)
