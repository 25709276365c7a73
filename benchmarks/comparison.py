"""Toolcrib beside itself: other tools, interfaces and circumstances, against the plain call."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

import psutil

from benchmarks import load, stack
from benchmarks.gateway import Gateway
from benchmarks.load import Figures, Target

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


def in_turn(targets: Sequence[Target], clients: int, seconds: float, rounds: int = ROUNDS) -> list[list[Figures]]:
    """Each target's rounds. They alternate, so that a drift in the machine's speed favours none."""
    measured = [
        [load.measure(each, clients=clients, seconds=seconds, warm_up=0.2 if n else 1.5) for each in targets]
        for n in range(rounds)
    ]
    return [list(rounds) for rounds in zip(*measured, strict=True)]


def megabytes(processes: list[psutil.Process]) -> float:
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def web_and_workers(gateway: Gateway) -> list[psutil.Process]:
    return load.family([*_named(gateway, "web"), *_named(gateway, "worker")])


def _named(gateway: Gateway, word: str) -> list[int]:
    return [child.pid for child in stack.processes(gateway.pid, word)]


def where_time_goes(gateway: Gateway, target: Target) -> Iterator[list[str]]:
    groups = {word: _named(gateway, word) for word in ("web", "worker", "postgres", "valkey-server", "beat")}
    before = {word: load.cpu_seconds(pids) for word, pids in groups.items()}
    calls = load.measure(target, clients=16, seconds=5, warm_up=0).calls
    for word, pids in groups.items():
        yield [word, f"{1000 * (load.cpu_seconds(pids) - before[word]) / calls:.2f}"]


def beside(work: str, target: Target, base: Target, bound: float | None = None, base_name: str = "JS over MCP") -> Line:
    rate, base_rate = (statistics.median(each.rate for each in rounds) for rounds in in_turn([target, base], 16, 2.5))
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
    rate = load.measure(gateway.over_mcp(slow_tool), clients=100, seconds=10, warm_up=3).rate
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
        load.rest_call(url, token, workspace, tool, wait=300), clients=100, seconds=seconds, warm_up=0
    ).calls


def flooded(gateway: Gateway, quick: Target) -> Iterator[Line]:
    """From each flood's first call on, when no worker has yet seen its tool."""
    with ProcessPoolExecutor(1, get_context("spawn")) as other_client:
        other_client.submit(megabytes, []).result()  # It has started, and imported this module.
        for steps in (5_000_000, 500_000):
            burner, tool = gateway.burner(steps)
            idle = load.measure(quick, clients=1, seconds=10)
            flood = other_client.submit(_flood, burner.url, burner.token, burner.workspace, tool, 10)
            busy = load.measure(quick, clients=1, seconds=10, warm_up=0)
            flood.result()
            cost = burner.call(tool, {"text": ""})["usage"]["cpu_ms"]
            work = f"Quick calls' p99, while 100 clients of another workspace burn {cost:.0f} ms a call"
            yield Line(work, f"{busy.p99:.1f} ms", f"Idle: {idle.p99:.1f}", busy.p99 / idle.p99, 5, at_most=True)


def endurance(gateway: Gateway, target: Target, calls: int) -> Line:
    load.measure(target, clients=16, seconds=10)
    before, made = megabytes(web_and_workers(gateway)), 0
    while made < calls:
        made += load.measure(target, clients=16, seconds=5, warm_up=0).calls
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
