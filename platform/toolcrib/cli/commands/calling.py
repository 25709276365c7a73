"""Commands that create agents, grant tools and call them."""

import json
import os
import sys
from typing import Any
from urllib.parse import quote

import click

from foundation import jsontext
from toolcrib.cli import showing
from toolcrib.cli.showing import Reply, part, remote

_token = click.option("--token", help="Act as the holder of this token, such as an agent. TOOLCRIB_TOKEN does too.")
_wait = click.option("--wait", type=click.IntRange(0, 300), default=45, help="Seconds to wait for the outcome.")


def _grant(client: Any, subject: str, tool: str, **terms: Any) -> Any:
    return client.post("grants/", {"subject": subject, "tool": tool} | {k: v for k, v in terms.items() if v})


@click.command()
@click.argument("name")
@click.option("--authoring", is_flag=True, help="Grant it all the management tools.")
@remote
def agent(client: Any, name: str, authoring: bool) -> Reply:
    """Create an agent that you own, and print its token."""
    if same := [each for each in client.all(f"agents/?name={quote(name)}") if not each["suspended_at"]]:
        raise click.ClickException(
            f"{same[0]['subject']} already has this name. Choose another, or issue it a new token in the admin site."
        )
    made = client.post("authoring-agents/" if authoring else "agents/", {"name": name})
    return made, [f"Created {name} ({made['subject']}).", f"Token, shown once: {made['token']}"]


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


@click.command()
@click.argument("subject")
@click.argument("tool")
@click.option("--read-only", is_flag=True, help="TOOL is a package or an instance: grant its current read-only tools.")
@click.option("--mode", type=click.Choice(["allow", "ask", "deny"]), help="By default, the tool's hint decides.")
@click.option("--condition", help="CEL over `args`.")
@click.option("--expires", "expires_at", help="An ISO 8601 time.")
@remote
def grant(client: Any, subject: str, tool: str, read_only: bool, **terms: Any) -> Reply:
    """Grant a tool to an agent's name, `me`, or any KIND:ID."""
    if ":" not in subject:
        subject = client.get("/api/v1/me/")["subject"] if subject == "me" else f"agent:{subject}"
    names = [tool]
    if read_only:
        offered = client.all(f"catalogue/?limit=1000&instance={part(tool)}")
        names = [each["name"] for each in offered if each["read_only"] and not each["private"]]
        if not names:
            raise click.ClickException(f"{tool} has no published read-only tool.")
    made = [_grant(client, subject, name, **terms) for name in names]
    return made, [f"Granted {each['tool']} ({each['mode']})." for each in made]


def _arguments(text: str) -> Any:
    return jsontext.loads(sys.stdin.buffer.read() if text == "-" else os.fsencode(text))


def _outcome(call: Any) -> Reply:
    showing.say(call["logs"].splitlines(), err=True)
    if call["status"] == "succeeded":
        return call, json.dumps(call["result"], indent=2, ensure_ascii=False).split("\n")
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
    """Call a tool with JSON arguments, or with - to read them from standard input."""
    client = client.using(token) if token else client
    return _outcome(client.post(f"calls/?wait={wait}", {"tool": tool, "arguments": _arguments(arguments)}))


@click.command("test")
@click.argument("package")
@click.argument("action")
@click.argument("arguments", default="{}")
@_wait
@remote
def test_draft(client: Any, package: str, action: str, arguments: str, wait: int) -> Reply:
    """Run one action of a pushed draft on the server, with its secrets."""
    body = {"action": action, "arguments": _arguments(arguments)}
    return _outcome(client.post(f"packages/{part(package)}/test/?wait={wait}", body))


COMMANDS = [agent, tools, grant, call, test_draft]
