"""Printing. What packages and servers say is made harmless for a terminal."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any
from urllib.parse import quote

import click

from foundation.revealing import in_one_line
from toolcrib.cli.options import home_option, json_option

_MANY_EVENTS = 20_000

Reply = tuple[Any, Iterable[str]]
"""What to print with --json, and the lines to print without."""


def part(name: str) -> str:
    return quote(name, safe="")


def lines_of(text: str) -> list[str]:
    return [in_one_line(line) for line in text.expandtabs(4).split("\n")]


def say(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(in_one_line(line), err=err)


def json_lines(value: Any) -> list[str]:
    """Other scripts stay readable, unless some character is hidden: then JSON's own escapes show it."""
    lines = json.dumps(value, indent=2, ensure_ascii=False).split("\n")
    return lines if all(line == in_one_line(line) for line in lines) else json.dumps(value, indent=2).split("\n")


def print_json(value: Any) -> None:
    click.echo("\n".join(json_lines(value)))


@contextmanager
def progress(label: str, events: int) -> Iterator[Callable[[int], object]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=events < _MANY_EVENTS or not console.is_terminal) as bars:
        task = bars.add_task(label, total=events)
        yield lambda count: bars.advance(task, count)


def remote(command: Callable[..., Reply]) -> Callable[..., None]:
    """The command gets a client, and returns its reply. A failed call or test exits with 1."""

    @wraps(command)
    def run(home: str | None, as_json: bool, **given: Any) -> None:
        from toolcrib.client import Client

        value, lines = command(Client.configured(home), **given)
        if as_json:
            print_json(value)
        else:
            say(lines)
        if isinstance(value, dict) and value.get("error"):
            raise SystemExit(1)

    return home_option(json_option(run))


def table(rows: list[list[str]], otherwise: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] or [otherwise]


def callers(affected: list[Any]) -> Iterator[str]:
    return (f"Affects {caller['name']}: {', '.join(caller['tools'])}" for caller in affected)


def changes(found: Any) -> Iterator[str]:
    yield f"{found['before'] or 'No version'} -> {found['after']} ({found['digest']})"
    for file in found["files"]:
        yield f"File {file['change']}: {file['path']}"
        yield from (f"    {line.expandtabs(4)}" for line in (file["diff"] or "Not compared.").split("\n"))
    for change in found["changed"]:
        before, after = (json.dumps(change[side], ensure_ascii=False) for side in ("before", "after"))
        yield f"Changed: {change['action'] or 'package'} {change['field']}: {before} -> {after}"
    for key in ("added", "breaking", "widened"):
        yield from (f"{key.capitalize()}: {sentence}" for sentence in found[key])
    for secret in found["withheld"]:
        need = f"confirming for {', '.join(secret['unconfirmed_hosts'])}" if secret["set_at"] else "a value"
        yield f"The secret {secret['name']} needs {need}."
    yield from callers(found["callers"])
    yield f"Version {found['after']} is in use." if found["applied"] else "Nothing was changed."
