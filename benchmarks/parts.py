"""The parts of `make bench`. Each prints its tables, and needs a process of its own: Django keeps to one database."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import click
from django.db import connection

from benchmarks import chart, comparison, echo, load, stack
from benchmarks.comparison import Line
from benchmarks.contest import Contest
from benchmarks.gateway import Gateway
from benchmarks.peer import running as contextforge
from toolcrib.stack.background import free_port


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Rows are printed as they come."""
    click.echo()
    for row in (head, ["---"] * len(head)):
        click.echo(f"| {' | '.join(row)} |")
    for row in rows:
        click.echo(f"| {' | '.join(row)} |")


def _lines(lines: Iterable[Line]) -> None:
    _table(["Work", "Toolcrib", "Against", "Ratio", "Target", ""], (line.cells() for line in lines))


def _sizes(head: Sequence[str], small: dict[str, float], large: dict[str, float]) -> None:
    slowest_first = sorted(large, key=lambda label: -large[label])
    _table(head, ([label, f"{small[label]:,.0f}", f"{large[label]:,.0f}"] for label in slowest_first))


@contextmanager
def _gateway() -> Iterator[Gateway]:
    with echo.serving() as echo_url, stack.fresh_home() as home, stack.running(home, free_port()) as process:
        yield Gateway(home, process.pid, echo_url)


def peer(chart_file: Path | None = None) -> None:
    with echo.serving() as echo_url, contextforge() as theirs, stack.fresh_home() as home:
        with stack.started(home, port := free_port()):
            pass
        start = time.monotonic()
        with stack.started(home, port) as process:
            start_seconds = time.monotonic() - start
            contest = Contest(Gateway(home, process.pid, echo_url), theirs)
            _lines(contest.lines(start_seconds))
    if chart_file:
        labels = ("ContextForge, no sandbox or record", "Toolcrib, sandbox and audit on")
        chart_file.write_text(
            chart.bars({label: best.rate for label, best in zip(labels, contest.best[::-1], strict=True)})
        )


def calls() -> None:
    with _gateway() as gateway:
        tool, slow_tool = gateway.publish("js", ["echo", "slow"])
        base = gateway.over_mcp(tool)
        _lines([*comparison.other_tools(gateway, base, tool), *comparison.sessions(gateway, tool)])
        _lines([comparison.waiting(gateway, slow_tool), comparison.help_screen()])
        _table(["Process", "CPU ms a call"], comparison.where_time_goes(gateway, base))


def flood() -> None:
    with _gateway() as gateway:
        _lines(comparison.flooded(gateway, gateway.js_tool()))


def endurance() -> None:
    def stored() -> int:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_database_size(current_database())")
            return int(cursor.fetchone()[0])

    with _gateway() as gateway:
        from runtime.calls.models import Call

        before = stored()
        _lines([comparison.endurance(gateway, gateway.js_tool(), 100_000)])
        click.echo(f"\nThe database grew by {(stored() - before) / Call.objects.count():,.0f} bytes a call.")


def scale() -> None:
    with _gateway() as gateway, stack.fresh_home() as home:
        from benchmarks import history
        from toolcrib.pages import tallying

        target = gateway.js_tool()
        load.measure(target, clients=1, seconds=0.1)  # The past is made of copies of these calls.
        history.fill(gateway.owner.workspace, workspaces=1000, tools=10_000, grants=100_000, calls=1_000_000)
        tallying.tally_usage()  # Beat would have done this as the calls came, and not all during the measurement.
        history.settle(gateway.home)
        with stack.started(home, free_port()) as process:
            empty = Gateway(home, process.pid, gateway.echo_url).js_tool()
            work = "With 1,000 workspaces, 10,000 tools, 100,000 grants and 1,000,000 past calls"
            _lines([comparison.beside(work, target, empty, 0.85, base_name="Empty")])


def wide() -> None:
    with _gateway() as gateway:
        from benchmarks import history
        from benchmarks.wide import arguments, everything

        _sizes(["Call, ms", "1 KB", "1 MB"], arguments(gateway, 10**3), arguments(gateway, 10**6))
        small = everything(gateway, 1)
        history.crowd(gateway.owner.workspace, 100_000)
        history.settle(gateway.home)
        _sizes(["Step, ms", "1 action, few rows", "500 actions, 100,000 rows"], small, everything(gateway, 500))


def audit() -> None:
    with _gateway() as gateway:
        _table(["The log", "Figure"], import_module("benchmarks.audit").run(gateway.home))


def pages() -> None:
    with _gateway() as gateway:
        _table(["Pages", "Figure"], import_module("benchmarks.pages").run(gateway.home))


def sandbox() -> None:
    _table(["Sandbox", "Figure"], import_module("benchmarks.sandbox").run())


ALL: dict[str, Callable[[], None]] = {
    part.__name__: part for part in (peer, calls, flood, endurance, scale, sandbox, wide, audit, pages)
}
