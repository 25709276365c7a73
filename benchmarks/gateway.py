"""Toolcrib, set up with the tools that the benchmarks call."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import load
from toolcrib.client import Client
from toolcrib.home import Home
from toolcrib.stack.background import TOOLCRIB

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}

_JS = """const options = { method: "POST", headers: { "content-type": "application/json" } };
const reply = await fetch("URL/" + input.request.action, { ...options, body: JSON.stringify(input.request.params) });
return { ok: true, data: await reply.json() };"""
_PYTHON = """import json, sys, urllib.request
body = json.dumps(json.load(sys.stdin)).encode()
with urllib.request.urlopen(urllib.request.Request("URL/echo", body, {"content-type": "application/json"})) as reply:
    print(json.dumps(json.load(reply)))"""
_ZOD = """import { defineTool, z } from "@agento/sdk";
export const echo = defineTool({
  description: "Echo",
  parameters: z.object({ text: z.string() }),
  execute: async (given) => (await fetch("URL/echo", { method: "POST", body: JSON.stringify(given) })).json(),
});"""
_BURNER = "let sum = 0; for (let n = 0; n < STEPS; n++) sum += n; return input.request.params;"


def echo_description(operations: int) -> dict[str, Any]:
    """The echo server, in OpenAPI."""
    content = {"content": {"application/json": {"schema": SCHEMA}}}
    operation = {"requestBody": content, "responses": {"200": {"description": "Echo", **content}}}
    paths = {f"/echo{number}": {"post": {"operationId": f"echo{number}", **operation}} for number in range(operations)}
    return {"openapi": "3.1.0", "info": {"title": "Echo", "version": "1"}, "paths": paths}


@dataclass
class Gateway:
    home: Home
    pid: int
    echo_url: str

    def __post_init__(self) -> None:
        self.owner = Client.saved(self.home)

    def agent_with(self, tools: list[str], owner: Client | None = None) -> Client:
        owner = owner or self.owner
        agent = owner.post("agents/", {"name": "Benchmark"})
        for tool in tools:
            owner.post("grants/", {"subject": agent["subject"], "tool": tool, "mode": "allow"})
        return owner.using(agent["token"])

    def manifest(self, package: str, kind: str, entry: str) -> dict[str, Any]:
        network = {"hosts": [self.echo_url.removeprefix("http://")]}
        return {"packageId": package, "runtime": {"kind": kind, "entry": entry}, "network": network}

    def publish(
        self,
        package: str,
        actions: list[str],
        source: str = _JS,
        kind: str = "javascript",
        owner: Client | None = None,
        **keys: Any,
    ) -> list[str]:
        owner = owner or self.owner
        manifest = self.manifest(package, kind, "main.py" if kind == "python" else "main.js") | keys
        manifest["actions"] = [{"id": name, "description": "Echo the text.", "inputSchema": SCHEMA} for name in actions]
        owner.post(
            "packages/",
            {"manifest": manifest, "runtime": {"kind": kind, "source": source.replace("URL", self.echo_url)}},
        )
        return list(owner.post(f"packages/{package}/publish/")["tools"])

    def over_mcp(self, tool: str, **options: Any) -> load.Target:
        return load.mcp_call(self.owner.url, self.agent_with([tool]).token, tool, **options)

    def over_rest(self, tool: str) -> load.Target:
        agent = self.agent_with([tool])
        return load.rest_call(agent.url, agent.token, agent.workspace, tool)

    def js_tool(self) -> load.Target:
        return self.over_mcp(*self.publish("js", ["echo"]))

    def python_tool(self) -> load.Target:
        return self.over_mcp(*self.publish("python", ["echo"], _PYTHON, "python"))

    def burner(self, steps: int) -> tuple[Client, str]:
        """An agent in another workspace, and its tool that only computes."""
        self.owner.post("/api/v1/workspaces/", {"slug": f"flood{steps}", "name": "Flood"})
        owner = Client(self.owner.url, self.owner.token, f"flood{steps}")
        [tool] = self.publish("burner", ["burn"], _BURNER.replace("STEPS", str(steps)), owner=owner)
        return self.agent_with([tool], owner), tool

    def command(self, *words: object, typed: str = "") -> str:
        command = [*TOOLCRIB, *map(str, words)]
        environment = {**os.environ, "TOOLCRIB_HOME": str(self.home.path)}
        done = subprocess.run(command, input=typed, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{words} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def _pushed(self, folder: Path) -> str:
        [tool] = json.loads(self.command("push", folder, "--publish", "--json"))["tools"]
        return str(tool)

    def openapi_tool(self) -> load.Target:
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "openapi.json")).write_text(json.dumps(echo_description(1)))
            self.command(
                "import-openapi", file, "--id", "imported", "--base-url", self.echo_url, "--out", f"{folder}/out"
            )
            return self.over_mcp(self._pushed(Path(folder, "out")), wrap=lambda value: {"body": value})

    def zod_tool(self) -> load.Target | None:
        """None without npm."""
        from runtime.sandbox.bundling import DEPENDENCIES

        if not shutil.which("npm"):
            return None
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "package.json").write_text(json.dumps({"private": True, "dependencies": dict(DEPENDENCIES)}))
            (folder / "manifest.json").write_text(json.dumps(self.manifest("zod", "module", "main.ts")))
            (folder / "main.ts").write_text(_ZOD.replace("URL", self.echo_url))
            subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-fund"], cwd=folder, check=True)
            return self.over_mcp(self._pushed(folder))
