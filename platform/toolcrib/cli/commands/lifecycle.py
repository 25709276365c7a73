"""Commands that publish, upgrade and withdraw packages."""

from typing import Any

import click

from toolcrib.cli import showing
from toolcrib.cli.changing import acknowledge_option, deleted, preview_option, sure_option, upgraded
from toolcrib.cli.showing import Reply, part, remote


@click.command()
@click.argument("package")
@click.option("--digest", help="Refuse unless the draft still has this digest.")
@click.option("--tools/--no-tools", default=True, help="Without tools, the bundle is published alone.")
@remote
def publish(client: Any, package: str, digest: str | None, tools: bool) -> Reply:
    """Publish a package's draft."""
    done = client.post(f"packages/{part(package)}/publish/", {"tools": tools} | ({"digest": digest} if digest else {}))
    lines = [f"Published {package} {done['version']} ({done['digest']})", *done["tools"]]
    if done["in_use"] not in (None, done["version"]):
        lines.append(f"Its tools keep {done['in_use']} until you run: toolcrib upgrade {package} {done['version']}")
    return done, lines


@click.command()
@click.argument("name")
@click.argument("version")
@preview_option
@acknowledge_option
@remote
def upgrade(client: Any, name: str, **body: Any) -> Reply:
    """Point a package's or an instance's tools at another version, newer or older."""
    return upgraded(client, f"instances/{part(name)}/upgrade/", body)


@click.command()
@click.argument("package")
@click.argument("version")
@click.option("--reason", default="", help="For the log.")
@preview_option
@remote
def revoke(client: Any, package: str, version: str, **body: Any) -> Reply:
    """Block a version for good, and end its open calls."""
    done = client.post(f"packages/{part(package)}/versions/{part(version)}/revoke/", body)
    state = "is revoked" if done["revoked_at"] else "would be revoked"
    return done, [f"{package} {version} {state}. Open calls: {done['open_calls']}.", *showing.callers(done["callers"])]


@click.command()
@click.argument("package")
@remote
def disable(client: Any, package: str) -> Reply:
    """Switch off a package's tools, and keep its grants."""
    return client.post(f"packages/{part(package)}/disable/"), [f"{package} is disabled."]


@click.command()
@click.argument("package")
@remote
def enable(client: Any, package: str) -> Reply:
    """Switch a package on again."""
    return client.post(f"packages/{part(package)}/enable/"), [f"{package} is enabled."]


@click.command()
@click.argument("package")
@sure_option
@remote
def delete(client: Any, package: str) -> Reply:
    """Delete a package. Its versions are kept for the log."""
    return deleted(client, "packages", package)


COMMANDS = [publish, upgrade, revoke, disable, enable, delete]
