"""`make bench`. It prints the tables of docs/performance.md."""

import time
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

import click

from benchmarks import chart, comparison, echo, load, stack
from benchmarks.comparison import Line
from benchmarks.gateway import Gateway
from toolcrib.stack.background import free_port

PARTS = ["calls", "peer", "sandbox", "wide", "endurance", "scale", "audit", "pages"]
_HEAD = ["Work", "Toolcrib", "Against", "Ratio", "Target", ""]


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Rows are printed as they come."""
    click.echo()
    for row in (head, ["---"] * len(head)):
        click.echo(f"| {' | '.join(row)} |")
    for row in rows:
        click.echo(f"| {' | '.join(row)} |")


def _sizes(head: Sequence[str], small: dict[str, float], large: dict[str, float]) -> None:
    slowest_first = sorted(large, key=lambda label: -large[label])
    _table(head, ([label, f"{small[label]:,.0f}", f"{large[label]:,.0f}"] for label in slowest_first))


def _calls(gateway: Gateway, tool: str, slow_tool: str, base: load.Target) -> Iterable[Line]:
    yield from comparison.other_tools(gateway, base, tool)
    yield from comparison.sessions(gateway, tool)
    yield comparison.waiting(gateway, slow_tool)
    yield comparison.flooded(gateway, base)
    yield comparison.help_screen()


def _scale(gateway: Gateway, base: load.Target) -> Line:
    from benchmarks import history
    from toolcrib.pages import tallying

    before = comparison.typical(base, [], 16).rate
    history.fill(gateway.owner.workspace, workspaces=1000, tools=10_000, grants=100_000, calls=1_000_000)
    tallying.tally_usage()  # Beat would have done this as the calls came, and not all during the measurement.
    history.settle(gateway.home)
    after = comparison.typical(base, [], 16).rate
    work = "1,000 workspaces, 10,000 tools, 100,000 grants and 1,000,000 past calls"
    return Line(work, f"{after:,.0f} calls/s", f"Before: {before:,.0f}", after / before, 0.85)


def _wide(gateway: Gateway) -> None:
    from benchmarks import history, wide

    _sizes(["Call, ms", "1 KB", "1 MB"], wide.arguments(gateway, 10**3), wide.arguments(gateway, 10**6))
    small = wide.everything(gateway, 1)
    history.crowd(gateway.owner.workspace, 100_000)
    history.settle(gateway.home)
    _sizes(["Step, ms", "1 action, few rows", "500 actions, 100,000 rows"], small, wide.everything(gateway, 500))


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--chart", "chart_file", type=click.Path(path_type=Path), help="With `peer`: write the chart here.")
def main(parts: Sequence[str], chart_file: Path | None) -> None:
    """Run the PARTS named, or all of them. Leave the machine otherwise idle."""
    parts, port = parts or PARTS, free_port()
    if "sandbox" in parts:
        _table(["Sandbox", "Figure"], import_module("benchmarks.sandbox").run())
    with echo.serving() as echo_url, stack.fresh_home() as home:
        theirs = comparison.of_peer(echo_url) if "peer" in parts else None
        with stack.running(home, port):
            pass
        start = time.monotonic()
        with stack.started(home, port) as process:
            start_seconds = time.monotonic() - start
            gateway = Gateway(home, process.pid, echo_url)
            tool, slow_tool = gateway.publish("js", ["echo", "slow"])
            base = gateway.over_mcp(tool)
            if theirs:
                ours = comparison.of_ours(gateway, base)
                ours.start_seconds = start_seconds
                _table(_HEAD, (line.cells() for line in comparison.side_by_side(ours, theirs)))
                click.echo(f"\nToolcrib: {ours.many}\nContextForge: {theirs.many}")
                if chart_file:
                    rates = {
                        "ContextForge, no sandbox or record": theirs.many.rate,
                        "Toolcrib, sandbox and audit on": ours.many.rate,
                    }
                    chart_file.write_text(chart.bars(rates))
            if "calls" in parts:
                _table(["Process", "CPU ms a call"], comparison.where_time_goes(gateway, base))
                _table(_HEAD, (line.cells() for line in _calls(gateway, tool, slow_tool, base)))
            if "endurance" in parts:
                _table(_HEAD, [comparison.endurance(gateway, base, 100_000).cells()])
            if "wide" in parts:
                _wide(gateway)
            for part in ("audit", "pages"):
                if part in parts:
                    _table([part.title(), "Figure"], import_module(f"benchmarks.{part}").run(home))
            if "scale" in parts:  # Last, since its made-up history is in no Merkle tree.
                _table(_HEAD, [_scale(gateway, base).cells()])


if __name__ == "__main__":
    main()
