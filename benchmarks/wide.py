"""Every other route, management tool and command, on small and large inputs."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks import load
from benchmarks.gateway import SCHEMA, Gateway

_WORKSPACE = "/api/v1/workspaces/{slug}/"
_names = count()


def _milliseconds(work: Callable[[], object], times: int = 5) -> float:
    samples = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        samples.append(1000 * (time.perf_counter() - start))
    return statistics.median(samples)


def list_routes(gateway: Gateway) -> dict[str, float]:
    """Each GET route that needs no more than the workspace, from the API's own description."""
    owner = gateway.owner
    routes = [
        path.removeprefix(_WORKSPACE)
        for path, methods in owner.get("/api/v1/schema/")["paths"].items()
        if path.startswith(_WORKSPACE) and path.count("{") == 1 and "get" in methods
        if not any(
            parameter.get("required") for parameter in methods["get"]["parameters"] if parameter["in"] == "query"
        )
    ]
    return {f"`GET {route}`": _milliseconds(lambda route=route: owner.get(route)) for route in routes if route}  # type: ignore[misc]


def arguments(gateway: Gateway, size: int) -> Iterator[tuple[str, float]]:
    name = f"sized{next(_names)}"
    gateway.owner.post("packages/", _upload(name, 1, limits={"outputBytes": 4 * 2**20}))
    [tool] = gateway.owner.post(f"packages/{name}/publish/")["tools"]
    for interface, target in (("REST", gateway.over_rest(tool)), ("MCP", gateway.over_mcp(tool))):
        yield f"An echo over {interface}", load.measure(target, [], clients=1, seconds=1, size=size, warm_up=0.3).p50


def _upload(name: str, actions: int, version: str = "1", **keys: Any) -> dict[str, Any]:
    listed = [
        {"id": f"a{number}", "description": f"Echo, {version}.", "inputSchema": SCHEMA} for number in range(actions)
    ]
    manifest = {"packageId": name, "version": version, "runtime": {"kind": "javascript", "entry": "main.js"}, **keys}
    return {
        "manifest": {**manifest, "actions": listed},
        "runtime": {"kind": "javascript", "source": "return input.request.params"},
    }


def authoring(gateway: Gateway, actions: int) -> Iterator[tuple[str, float]]:
    owner, name = gateway.owner, f"sized{next(_names)}"
    route, given = f"packages/{name}/", {"text": "a"}
    steps: dict[str, Callable[[], object]] = {
        "`POST packages/`": lambda: owner.post("packages/", _upload(name, actions)),
        "`POST publish/`": lambda: owner.post(f"{route}publish/"),
        "`PUT packages/{id}/`": lambda: owner.put(route, _upload(name, actions, "2")),
        "`POST publish/`, again": lambda: owner.post(f"{route}publish/"),
        "`POST upgrade/`, preview": lambda: owner.post(f"{route}upgrade/", {"version": "2", "preview": True}),
        "`POST upgrade/`": lambda: owner.post(f"{route}upgrade/", {"version": "2"}),
        "`POST revoke/`": lambda: owner.post(f"{route}versions/1/revoke/", {"reason": "Replaced."}),
        "`POST grants/`": lambda: owner.post(
            "grants/", {"subject": owner.get("/api/v1/me/")["subject"], "tool": f"pkg:{name}:a0"}
        ),
    }
    for label, step in steps.items():
        yield label, _milliseconds(step, 1)

    upload = _upload(name, actions, "3")
    managing = {"validate": upload, "update": {"packageId": name, **upload}, "list": {}, "get": {"packageId": name}}
    managing["test"] = {"packageId": name, "action": "a0", "params": given}
    agent = gateway.agent_with([f"gateway_capability_packages_{verb}" for verb in managing])
    for verb, sent in managing.items():
        tool = f"gateway_capability_packages_{verb}"
        yield f"`{tool}`", _milliseconds(lambda tool=tool, sent=sent: _succeeded(agent.call(tool, sent)), 3)  # type: ignore[misc]

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "manifest.json").write_text(json.dumps(upload["manifest"]))
        Path(folder, "main.js").write_text(upload["runtime"]["source"])
        home = ("--home", gateway.home.path)
        for words in [
            ("validate", folder),
            ("run", folder, "a0", json.dumps(given)),
            ("push", folder, *home),
            ("tools", *home),
            ("call", f"pkg:{name}:a0", json.dumps(given), *home),
        ]:
            yield f"`toolcrib {words[0]}`", _milliseconds(lambda words=words: gateway.command(*words), 3)  # type: ignore[misc]


def _succeeded(call: Any) -> None:
    if call["status"] != "succeeded":
        raise RuntimeError(f"{call['tool']} is {call['status']}: {call['error']}")
