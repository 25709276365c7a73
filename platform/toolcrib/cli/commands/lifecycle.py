"""Commands that publish, upgrade, configure and withdraw packages."""

import sys
from typing import Any

import click

from toolcrib.cli import showing
from toolcrib.cli.showing import Reply, part, remote

_preview = click.option("--preview", is_flag=True, help="Only show what would change.")
_acknowledge = click.option("--acknowledge", is_flag=True, help="Go ahead though authority widens.")
_sure = click.confirmation_option("--yes", prompt="Its tools, grants and secrets go too, for good. Delete it?")
_variables = click.option("--env", "variables", multiple=True, metavar="NAME=VALUE")


def _upgraded(client: Any, path: str, body: dict[str, Any]) -> Reply:
    if not (body["preview"] or body["acknowledge"]):
        found = client.post(path, body | {"preview": True})
        if found["widened"]:
            showing.say(showing.changes(found), err=True)
            raise click.ClickException("This widens authority. If you agree, run it again with --acknowledge.")
    found = client.post(path, body)
    return found, showing.changes(found)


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
@_preview
@_acknowledge
@remote
def upgrade(client: Any, name: str, **body: Any) -> Reply:
    """Point a package's or an instance's tools at another version, newer or older."""
    return _upgraded(client, f"instances/{part(name)}/upgrade/", body)


@click.command()
@click.argument("package")
@click.argument("version")
@click.option("--reason", default="", help="For the log.")
@_preview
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


def _deleted(client: Any, path: str, name: str) -> Reply:
    client.delete(f"{path}/{part(name)}/")
    return {"deleted": name}, [f"{name} is deleted."]


@click.command()
@click.argument("package")
@_sure
@remote
def delete(client: Any, package: str) -> Reply:
    """Delete a package. Its versions are kept for the log."""
    return _deleted(client, "packages", package)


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
    return _deleted(client, f"instances/{part(package)}/secrets", name)


@click.group()
def instance() -> None:
    """Give a package, or one add-on of it, several configurations."""


def _environment(variables: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in variable for variable in variables):
        raise click.BadParameter("write NAME=VALUE", param_hint="--env")
    return dict(variable.partition("=")[::2] for variable in variables)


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
    body = {key: value for key, value in given.items() if value} | {"environment": _environment(variables)}
    made = client.post("instances/", body)
    return made, [f"{made['id']} runs {made['package']} {made['version']}.", *made["tools"]]


@instance.command()
@click.argument("name")
@_variables
@remote
def configure(client: Any, name: str, variables: tuple[str, ...]) -> Reply:
    """Replace an instance's whole environment."""
    done = client.put(f"instances/{part(name)}/environment/", {"environment": _environment(variables)})
    return done, [f"{name} has: {', '.join(done['environment']) or 'no variables'}."]


@instance.command("delete")
@click.argument("name")
@_sure
@remote
def delete_instance(client: Any, name: str) -> Reply:
    """Delete an instance."""
    return _deleted(client, "instances", name)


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
@_preview
@_acknowledge
@remote
def upgrade_descriptor(client: Any, descriptor_id: str, **body: Any) -> Reply:
    """Point a named tool at another of its publications."""
    return _upgraded(client, f"descriptors/{part(descriptor_id)}/upgrade/", body)


@descriptor.command("delete")
@click.argument("name")
@_sure
@remote
def delete_named_tool(client: Any, name: str) -> Reply:
    """Delete a named tool."""
    return _deleted(client, "catalogue", name)


COMMANDS = [publish, upgrade, revoke, disable, enable, delete, secret, instance, descriptor]
