"""Every other route, management tool and command, on small and large inputs."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

import click

from benchmarks import load
from benchmarks.gateway import Gateway
from benchmarks.wide import commands, routes, tools
from benchmarks.wide.tour import Samples, Tour, new_name
from registry import builtins
from toolcrib import cli

_PASSES = 3


def everything(gateway: Gateway, actions: int) -> dict[str, float]:
    """Each step's median time in milliseconds, with packages of so many actions. It fails if one is left out."""
    samples: Samples = defaultdict(list)
    tour = Tour(gateway, actions, samples)
    for _ in range(_PASSES):
        routes.visit(tour)
        tools.visit(tour)
    commands.visit(tour)
    if missing := {*_routes(gateway), *builtins.declared(), *_commands(cli.main)} - samples.keys():
        raise RuntimeError(f"No step times these: {sorted(missing)}")
    return {f"`{label}`": statistics.median(times) for label, times in samples.items()}


def _routes(gateway: Gateway) -> Iterator[str]:
    for path, methods in gateway.owner.get("/api/v1/schema/")["paths"].items():
        for method in methods:
            yield f"{method.upper()} {path.removeprefix('/api/v1/workspaces/{slug}/')}".strip()


def _commands(command: click.Command, *words: str) -> Iterator[str]:
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            yield from _commands(command.get_command(context, word) or command, *words, word)
    elif " ".join(words) not in commands.NOT_TIMED:
        yield " ".join(["toolcrib", *words])


def arguments(gateway: Gateway, size: int) -> dict[str, float]:
    [tool] = gateway.publish(new_name(), ["echo"], "return input.request.params", limits={"outputBytes": 4 * 2**20})
    return {
        f"An echo over {interface}": load.measure(target, clients=1, seconds=1, size=size, warm_up=0.3).p50
        for interface, target in (("REST", gateway.over_rest(tool)), ("MCP", gateway.over_mcp(tool)))
    }
