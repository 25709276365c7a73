"""Toolcrib beside ContextForge: in turn, on the same machine, with the same client."""

import statistics
from collections.abc import Iterator

from benchmarks import load
from benchmarks.comparison import Line, in_turn, megabytes, web_and_workers
from benchmarks.gateway import Gateway
from benchmarks.peer import Peer

LISTED = 500


def _line(work: str, unit: str, ours: float, theirs: float, bound: float | None, *, at_most: bool = True) -> Line:
    return Line(work, f"{ours:,.1f} {unit}", f"ContextForge: {theirs:,.1f}", ours / theirs, bound, at_most)


class Contest:
    def __init__(self, gateway: Gateway, peer: Peer) -> None:
        self._gateway, self._peer = gateway, peer
        self._targets = [gateway.js_tool(), peer.add_tool("echo", f"{gateway.echo_url}/echo")]
        # ContextForge's rate halves whenever its connections all land on one worker, so its median would be unfair.
        self.best = [max(rounds, key=lambda figures: figures.rate) for rounds in in_turn(self._targets, 16, 4, 7)]
        """With 16 clients: Toolcrib's best round, and ContextForge's."""

    def lines(self, start_seconds: float) -> Iterator[Line]:
        gateway, peer, (ours, theirs) = self._gateway, self._peer, self.best
        memory = megabytes(web_and_workers(gateway)), megabytes(load.family([peer.gateway_pid]))
        yield _line("MCP call, 16 clients", "calls/s", ours.rate, theirs.rate, 2, at_most=False)
        yield _line("Its p99", "ms", ours.p99, theirs.p99, 0.25)
        alone = [statistics.median(each.p50 for each in rounds) for rounds in in_turn(self._targets, 1, 1, 15)]
        yield _line("MCP call, 1 client, p50", "ms", alone[0], alone[1], 1)
        yield self._listing()
        yield _line("Second start, until ready", "s", start_seconds, peer.start_seconds, 1)
        yield _line("Memory of web and workers (PSS)", "MB", *memory, 0.5)
        for target in filter(None, [gateway.python_tool(), gateway.zod_tool()]):
            load.measure(target, clients=16, seconds=6)
        yield _line("With Python and zod tools in use too", "MB", megabytes(web_and_workers(gateway)), memory[1], None)

    def _listing(self) -> Line:
        gateway, peer = self._gateway, self._peer
        lister = gateway.agent_with(gateway.publish("many", [f"echo{number}" for number in range(LISTED)]))
        for number in range(1, LISTED):
            peer.add_tool(f"echo{number}", f"{gateway.echo_url}/echo")
        targets = [load.mcp_list(client.url, client.token, LISTED) for client in (lister, peer.admin)]
        ours, theirs = (statistics.median(each.rate for each in rounds) for rounds in in_turn(targets, 1, 1, 5))
        return _line(f"Listing {LISTED} tools", "lists/s", ours, theirs, 5, at_most=False)
