"""Commands that create agents, grant them tools and connect their MCP clients."""

import json
import shlex
from typing import Any

import click

from foundation.errors import Refusal
from toolcrib.cli.options import home_option, json_option
from toolcrib.cli.showing import Reply, part, print_json, remote

_PLACES = {
    "claude-code": "Claude Code: run this",
    "claude-desktop": "Claude Desktop, and any client that only starts programs: claude_desktop_config.json",
    "codex": "Codex: ~/.codex/config.toml",
    "cursor": "Cursor: ~/.cursor/mcp.json",
    "vscode": "VS Code: mcp.json",
}


def _require_free_name(client: Any, name: str) -> None:
    from unicodedata import normalize

    route = f"agents/?name={part(normalize('NFC', name.strip()))}"
    if same := [each["subject"] for each in client.all(route) if not each["suspended_at"]]:
        raise click.ClickException(
            f"{same[0]} already has this name. Choose another, or issue it a new token: "
            f"""toolcrib api POST tokens/ '{{"subject": "{same[0]}"}}'"""
        )


def _granted(grant: Any) -> str:
    return f"Granted {grant['tool']} ({grant['mode']})."


@click.command()
@click.argument("name")
@click.option("--authoring", is_flag=True, help="Grant it all the management tools.")
@remote
def agent(client: Any, name: str, authoring: bool) -> Reply:
    """Create an agent that you own, and print its token."""
    _require_free_name(client, name)
    made = client.post("authoring-agents/" if authoring else "agents/", {"name": name})
    return made, [f"Created {name} ({made['subject']}).", f"Token, shown once: {made['token']}"]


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
    given = {key: value for key, value in terms.items() if value}
    made = [client.post("grants/", {"subject": subject, "tool": name, **given}) for name in names]
    return made, map(_granted, made)


def _configurations(url: str, token: str, workspace: str) -> dict[str, Any]:
    from toolcrib.stack.background import TOOLCRIB

    address, bearer = f"{url}/mcp/", f"Bearer {token}"
    remote = {"url": address, "headers": {"Authorization": bearer}}
    bridge = {
        "command": TOOLCRIB[0],
        "args": [*TOOLCRIB[1:], "mcp"],
        "env": {"TOOLCRIB_URL": url, "TOOLCRIB_TOKEN": token, "TOOLCRIB_WORKSPACE": workspace},
    }
    add = ["claude", "mcp", "add", "--transport", "http", "toolcrib", address, "--header", f"Authorization: {bearer}"]
    return {
        "claude-code": shlex.join(add),
        "claude-desktop": {"mcpServers": {"toolcrib": bridge}},
        "codex": f'[mcp_servers.toolcrib]\nurl = "{address}"\nhttp_headers = {{ Authorization = "{bearer}" }}',
        "cursor": {"mcpServers": {"toolcrib": remote}},
        "vscode": {"servers": {"toolcrib": {"type": "http", **remote}}},
    }


@click.command()
@click.argument("name", default="assistant")
@click.option("--grant", "tools", multiple=True, metavar="TOOL", help="Grant it this tool, in the tool's usual mode.")
@click.option("--client", "only", type=click.Choice(list(_PLACES), case_sensitive=False), help="Print only this one.")
@home_option
@json_option
def connect(name: str, tools: tuple[str, ...], only: str | None, home: str | None, as_json: bool) -> None:
    """Create the agent NAME, and print its configuration for common MCP clients."""
    from toolcrib.client import Client

    client = Client.configured(home)
    _require_free_name(client, name)
    if tools:
        try:  # A plan does the real work, and rolls it back.
            client.post("plan/", {"agents": [{"name": name, "grants": [{"tool": t} for t in dict.fromkeys(tools)]}]})
        except Refusal as refusal:
            raise Refusal(f"Nothing was created. {refusal.message}") from None
    made = client.post("agents/", {"name": name})
    found = _configurations(client.url, made["token"], client.workspace)
    if as_json:
        summary = {"subject": made["subject"], "token": made["token"], "url": f"{client.url}/mcp/"}
        print_json({**summary, "clients": {only: found[only]} if only else found})
    else:
        grants = "" if tools else " It can call nothing until you grant it tools."
        click.echo(f"Created {made['subject']}. Its token is shown only now.{grants}", err=True)
        for key in [only] if only else _PLACES:
            click.secho(f"\n{_PLACES[key]}", bold=True, err=bool(only))
            click.echo(found[key] if isinstance(found[key], str) else json.dumps(found[key], indent=2))
    for tool in dict.fromkeys(tools):  # Last, since the token is shown only once.
        click.echo(_granted(client.post("grants/", {"subject": made["subject"], "tool": tool})), err=True)


@click.command()
@home_option
def mcp(home: str | None) -> None:
    """Serve MCP on standard input and output, as the holder of TOOLCRIB_TOKEN at TOOLCRIB_URL."""
    from toolcrib.client import Client
    from toolcrib.mcp import bridge

    bridge.serve(Client.configured(home))


COMMANDS = [agent, grant, connect, mcp]
