"""One pass through the product, which times each step under the name of its route, tool or command."""

import re
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.gateway import SCHEMA, Gateway
from toolcrib.client import Client, raise_refusal

Samples = defaultdict[str, list[float]]

_SOURCE = """const { action, params } = input.request;
if (action === "ask") return { ok: true, userInputRequest: { title: "Go on?", input: { kind: "resume" } } };
if (params.hang) await fetch("URL/slow", { method: "POST", body: "{}" });
return { id: "task", state: "working", ...params };"""
_WORKFLOW = {"start": "start", "poll": "poll", "taskId": "/id", "state": "/state", "succeeded": ["done"]}
_OTHER_ACTIONS = [
    {"id": "ask"},
    {"id": "careful", "approval": "confirm"},
    {"id": "hang", "limits": {"wallMs": 100}},
    {"id": "job", "workflow": _WORKFLOW | {"intervalSeconds": 600}, "limits": {"wallMs": 100}},
    {"id": "start", "private": True, "limits": {"wallMs": 100}},
    {"id": "poll", "private": True},
]


class Tour:
    def __init__(self, gateway: Gateway, actions: int, samples: Samples) -> None:
        self.gateway, self.owner = gateway, gateway.owner
        self.actions = actions
        self._samples = samples

    @contextmanager
    def timing(self, label: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._samples[label].append(1000 * (time.perf_counter() - start))

    def route(self, label: str, *names: object, client: Client | None = None, query: str = "", **body: Any) -> Any:
        """`label` is a method and a path of the API's description, whose parameters `names` fill."""
        method, _, template = label.partition(" ")
        path = re.sub(r"{\w+}", "{}", template).format(*names) + query
        with self.timing(label.strip()):
            response = (client or self.owner).request(method, path, None if method in ("GET", "DELETE") else body)
        raise_refusal(response)
        return response.json() if response.data and "json" in response.headers["Content-Type"] else response.data

    def command(self, label: str, *words: object, typed: str = "") -> str:
        with self.timing(f"toolcrib {label}"):
            return self.gateway.command(*label.split(), *words, typed=typed)

    def upload(self, name: str, version: str) -> dict[str, Any]:
        """A package whose actions `a0`, `a1`… echo, beside a few that wait for people, hang or start a job."""
        echoes = [
            {"id": f"a{number}", "description": f"Echo, {version}.", "inputSchema": SCHEMA}
            for number in range(self.actions)
        ]
        manifest = self.gateway.manifest(name, "javascript", "main.js") | {
            "version": version,
            "auth": {"secrets": [{"name": "KEY"}]},
            "actions": [*echoes, *_OTHER_ACTIONS],
        }
        source = _SOURCE.replace("URL", self.gateway.echo_url)
        return {"manifest": manifest, "runtime": {"kind": "javascript", "source": source}}

    def published(self) -> tuple[str, Client]:
        """A new package, and an agent that may call what it has beside its echoes, and the first of those."""
        self.owner.post("packages/", self.upload(name := new_name(), "1"))
        self.owner.put(f"packages/{name}/secrets/KEY/", {"value": new_name()})
        self.owner.post(f"packages/{name}/publish/")
        return name, self.gateway.agent_with([f"pkg:{name}:{each}" for each in ("a0", "ask", "careful", "hang", "job")])


def new_name() -> str:
    return f"n{secrets.token_hex(5)}"
