"""Commands for named tools."""

from typing import Any

import click

from toolcrib.cli import showing
from toolcrib.cli.changing import acknowledge_option, deleted, preview_option, sure_option, upgraded
from toolcrib.cli.showing import Reply, part, remote


@click.group()
def descriptor() -> None:
    """Make named tools from published bundles."""


def _descriptor_lines(found: list[Any]) -> list[str]:
    keys = ("id", "name", "package", "version", "scope")
    rows = [[*(each[key] for key in keys), "in use" if each["in_use"] else ""] for each in found]
    return showing.table(rows, "There is no named tool.")


@descriptor.command("list")
@remote
def list_descriptors(client: Any) -> Reply:
    """Show every publication of every named tool."""
    found = client.all("descriptors/")
    return found, _descriptor_lines(found)


@descriptor.command("publish")
@click.argument("name")
@click.argument("package")
@click.argument("version")
@click.option("--action", help="Needed if the bundle has several.")
@click.option("--description")
@click.option("--scope", default="private", help="private or workspace.")
@click.option("--isolated/--not-isolated", default=True, help="Refuse a bundle with secrets or network.")
@click.option("--builtin", "builtins", multiple=True, help="A read-only built-in tool that it may call.")
@click.option("--digest", help="Refuse unless the version has this digest.")
@remote
def publish_descriptor(client: Any, **given: Any) -> Reply:
    """Publish a named tool. A later publication waits for `descriptor upgrade`."""
    made = client.post("descriptors/", {key: value for key, value in given.items() if value not in (None, ())})
    return made, _descriptor_lines([made])


@descriptor.command("upgrade")
@click.argument("descriptor_id")
@preview_option
@acknowledge_option
@remote
def upgrade_descriptor(client: Any, descriptor_id: str, **body: Any) -> Reply:
    """Point a named tool at another of its publications."""
    return upgraded(client, f"descriptors/{part(descriptor_id)}/upgrade/", body)


@descriptor.command("delete")
@click.argument("name")
@sure_option
@remote
def delete_named_tool(client: Any, name: str) -> Reply:
    """Delete a named tool."""
    return deleted(client, "catalogue", name)


COMMANDS = [descriptor]
