"""Commands that list tools and call them, or any route of the API."""

import sys
from typing import Any

import click

from toolcrib.cli import showing
from toolcrib.cli.options import home_option, json_in
from toolcrib.cli.showing import Reply, part, remote

_token = click.option("--token", help="Act as the holder of this token, such as an agent. TOOLCRIB_TOKEN does too.")
_wait = click.option("--wait", type=click.IntRange(0, 300), default=45, help="Seconds to wait for the outcome.")


@click.command()
@click.argument("package", required=False)
@_token
@click.option("--callable", "own", is_flag=True, help="Only what you may call. An agent always gets this.")
@remote
def tools(client: Any, package: str | None, token: str | None, own: bool) -> Reply:
    """List the published tools, or those of one package or instance."""
    client = client.using(token) if token else client
    if own or not client.get("/api/v1/me/")["subject"].startswith("user:"):
        found = [each for each in client.all("tools/") if not package or each["name"].startswith(f"pkg:{package}:")]
    else:
        listed = client.all(f"catalogue/?limit=1000&instance={part(package or '')}")
        found = [each for each in listed if not each["private"]]

    def row(tool: Any) -> list[str]:
        note = tool.get("blocked") or tool["description"].partition("\n")[0][:80]
        return [tool["name"], tool["version"], tool.get("mode") or ("read-only" if tool["read_only"] else ""), note]

    return found, showing.table([row(tool) for tool in found], "There is no such tool to show.")


def _outcome(call: Any) -> Reply:
    showing.say(call["logs"].splitlines(), err=True)
    if call["status"] == "succeeded":
        return call, showing.json_lines(call["result"])
    if error := call["error"]:
        place = f" ({error['file']}:{error.get('line', '?')})" if "file" in error else ""
        return call, [f"{call['status']}: {error['code']}: {error['message']}{place}"]
    hint = " Decide with: toolcrib approvals" if call.get("approval_id") else ""
    return call, [f"{call['id']} is {call['status']}.{hint}"]


@click.command()
@click.argument("tool")
@click.argument("arguments", default="{}")
@_token
@_wait
@remote
def call(client: Any, tool: str, arguments: str, token: str | None, wait: int) -> Reply:
    """Call a tool. ARGUMENTS is JSON, @FILE, or - for standard input."""
    client = client.using(token) if token else client
    return _outcome(client.post(f"calls/?wait={wait}", {"tool": tool, "arguments": json_in(arguments)}))


@click.command("test")
@click.argument("package")
@click.argument("action")
@click.argument("arguments", default="{}")
@_wait
@remote
def test_draft(client: Any, package: str, action: str, arguments: str, wait: int) -> Reply:
    """Run one action of a pushed draft on the server, with its secrets."""
    body = {"action": action, "arguments": json_in(arguments)}
    return _outcome(client.post(f"packages/{part(package)}/test/?wait={wait}", body))


@click.command()
@click.argument("method", type=click.Choice(["GET", "POST", "PUT", "PATCH", "DELETE"], case_sensitive=False))
@click.argument("route")
@click.argument("body", metavar="[JSON]", required=False)
@_token
@home_option
def api(method: str, route: str, body: str | None, token: str | None, home: str | None) -> None:
    """Send one request to the REST API, and print the reply.

    ROUTE is under the workspace, unless it starts with a slash. JSON may be @FILE, or - for standard input.
    """
    from toolcrib.client import Client, raise_refusal

    client = Client.configured(home)
    sent = json_in(body) if body else None if method in ("GET", "DELETE") else {}
    response = (client.using(token) if token else client).request(method, route, sent, preload_content=False)
    raise_refusal(response)
    if response.headers.get("Content-Type") == "application/json":
        showing.print_json(response.json())
    elif response.status != 204:
        if sys.stdout.isatty():
            raise click.ClickException("The reply is a file. Add > and a name to save it.")
        sys.stdout.buffer.writelines(response.stream())


COMMANDS = [tools, call, test_draft, api]
