"""Commands for the secrets of a package or an instance."""

import sys
from typing import Any

import click

from toolcrib.cli import showing
from toolcrib.cli.changing import deleted
from toolcrib.cli.showing import Reply, part, remote


@click.group()
def secret() -> None:
    """Set, confirm and delete the secrets of a package or an instance."""


def _secret_lines(states: list[Any]) -> list[str]:
    def row(state: Any) -> list[str]:
        value = f"set for {', '.join(state['hosts']) or 'no host'}" if state["set_at"] else "no value"
        waiting = ", ".join(state["unconfirmed_hosts"])
        return [state["name"], value, waiting and f"withheld until confirmed for {waiting}"]

    return showing.table([row(state) for state in states], "No secret is declared.")


@secret.command("list")
@click.argument("package")
@remote
def list_secrets(client: Any, package: str) -> Reply:
    """Show which secrets have values, and for which hosts."""
    states = client.all(f"instances/{part(package)}/secrets/")
    return states, _secret_lines(states)


@secret.command("set")
@click.argument("package")
@click.argument("name")
@remote
def set_secret(client: Any, package: str, name: str) -> Reply:
    """Read a value from a hidden prompt or from standard input, never from the command line."""
    if sys.stdin.isatty():
        value = click.prompt("Value", hide_input=True, err=True)
    else:
        value = sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape").rstrip("\r\n")
    state = client.put(f"instances/{part(package)}/secrets/{part(name)}/", {"value": value})
    return state, _secret_lines([state])


@secret.command()
@click.argument("package")
@click.argument("name")
@click.argument("hosts", nargs=-1, required=True)
@remote
def confirm(client: Any, package: str, name: str, hosts: tuple[str, ...]) -> Reply:
    """Let code that reaches these hosts have the value."""
    state = client.post(f"instances/{part(package)}/secrets/{part(name)}/confirm/", {"hosts": hosts})
    return state, _secret_lines([state])


@secret.command("delete")
@click.argument("package")
@click.argument("name")
@remote
def delete_secret(client: Any, package: str, name: str) -> Reply:
    """Destroy a value."""
    return deleted(client, f"instances/{part(package)}/secrets", name)


COMMANDS = [secret]
