"""Upgrading and deleting, which go the same way for packages, instances and named tools."""

from typing import Any

import click

from toolcrib.cli import showing
from toolcrib.cli.showing import Reply, part

preview_option = click.option("--preview", is_flag=True, help="Only show what would change.")
acknowledge_option = click.option("--acknowledge", is_flag=True, help="Go ahead though authority widens.")
sure_option = click.confirmation_option("--yes", prompt="Its tools, grants and secrets go too, for good. Delete it?")


def upgraded(client: Any, path: str, body: dict[str, Any]) -> Reply:
    if not (body["preview"] or body["acknowledge"]):
        found = client.post(path, body | {"preview": True})
        if found["widened"]:
            showing.say(showing.changes(found), err=True)
            raise click.ClickException("This widens authority. If you agree, run it again with --acknowledge.")
    found = client.post(path, body)
    return found, showing.changes(found)


def deleted(client: Any, path: str, name: str) -> Reply:
    client.delete(f"{path}/{part(name)}/")
    return {"deleted": name}, [f"{name} is deleted."]
