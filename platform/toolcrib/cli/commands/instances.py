"""Commands for instances."""

from typing import Any

import click

from toolcrib.cli import showing
from toolcrib.cli.changing import deleted, sure_option
from toolcrib.cli.options import pairs
from toolcrib.cli.showing import Reply, part, remote

_variables = click.option("--env", "variables", multiple=True, metavar="NAME=VALUE")


@click.group()
def instance() -> None:
    """Give a package, or one add-on of it, several configurations."""


@instance.command("list")
@remote
def list_instances(client: Any) -> Reply:
    """Show every instance and its version."""
    found = client.all("instances/")
    rows = [[each["id"], each["package"], each["version"] or "unpublished", each["addon"]] for each in found]
    return found, showing.table(rows, "There is no package yet. Start with: toolcrib init")


@instance.command()
@click.argument("name")
@click.argument("package")
@click.option("--addon", help="Only this add-on's tools.")
@click.option("--version", help="By default, the one that the package's own tools run.")
@_variables
@remote
def create(client: Any, variables: tuple[str, ...], **given: Any) -> Reply:
    """Create an instance, with its own tool names, secrets and version."""
    body = {key: value for key, value in given.items() if value} | {"environment": pairs("--env", variables)}
    made = client.post("instances/", body)
    return made, [f"{made['id']} runs {made['package']} {made['version']}.", *made["tools"]]


@instance.command()
@click.argument("name")
@_variables
@remote
def configure(client: Any, name: str, variables: tuple[str, ...]) -> Reply:
    """Replace an instance's whole environment."""
    done = client.put(f"instances/{part(name)}/environment/", {"environment": pairs("--env", variables)})
    return done, [f"{name} has: {', '.join(done['environment']) or 'no variables'}."]


@instance.command("delete")
@click.argument("name")
@sure_option
@remote
def delete_instance(client: Any, name: str) -> Reply:
    """Delete an instance."""
    return deleted(client, "instances", name)


COMMANDS = [instance]
