"""Commands that connect MCP clients."""

import json
import shlex
import sys
from typing import Any

import click

from toolcrib.cli.options import home_option, json_option

_PLACES = {
    "claude-code": "Claude Code: run this",
    "claude-desktop": "Claude Desktop, and any client that only starts programs: claude_desktop_config.json",
    "codex": "Codex: ~/.codex/config.toml",
    "cursor": "Cursor: ~/.cursor/mcp.json",
    "vscode": "VS Code: mcp.json",
}


def _configurations(url: str, token: str, workspace: str) -> dict[str, Any]:
    address, bearer = f"{url}/mcp/", f"Bearer {token}"
    remote = {"url": address, "headers": {"Authorization": bearer}}
    bridge = {
        "command": sys.executable,
        "args": ["-P", "-m", "toolcrib", "mcp"],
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
    from foundation.errors import Refusal
    from toolcrib.client import Client

    client = Client.configured(home)
    agent = client.post("agents/", {"name": name})
    failures = []
    for tool in tools:
        try:
            grant = client.post("grants/", {"subject": agent["subject"], "tool": tool})
            click.echo(f"Granted {grant['tool']} ({grant['mode']}).", err=True)
        except Refusal as refusal:  # The token is shown only once, so it is printed whatever happens here.
            failures.append(f"{tool} was not granted: {refusal.message}")
    found = _configurations(client.url, agent["token"], client.workspace)
    if as_json:
        summary = {"subject": agent["subject"], "token": agent["token"], "url": f"{client.url}/mcp/"}
        click.echo(json.dumps({**summary, "clients": {only: found[only]} if only else found}, indent=2))
    else:
        grants = "" if tools else " It can call nothing until you grant it tools."
        click.echo(f"Created {agent['subject']}. Its token is shown only now.{grants}", err=True)
        for key in [only] if only else _PLACES:
            click.secho(f"\n{_PLACES[key]}", bold=True, err=bool(only))
            click.echo(found[key] if isinstance(found[key], str) else json.dumps(found[key], indent=2))
    if failures:
        raise click.ClickException("\n".join(failures))


@click.command()
@home_option
def mcp(home: str | None) -> None:
    """Serve MCP on standard input and output, as the holder of TOOLCRIB_TOKEN at TOOLCRIB_URL."""
    from toolcrib.client import Client
    from toolcrib.mcp import bridge

    bridge.serve(Client.configured(home))


COMMANDS = [connect, mcp]
