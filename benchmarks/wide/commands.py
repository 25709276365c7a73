"""Every command that ends by itself."""

import json
import tempfile
from pathlib import Path

from benchmarks.gateway import echo_description
from benchmarks.wide.tour import Tour, new_name

NOT_TIMED = {
    "up",
    "web",
    "worker",
    "beat",
    "mcp",
    "demo",
    "audit resume",
    "credentials",
    "rotate-keys",
    "reset-account",
}
"""Servers, and what would disturb the stack that the other steps use."""

_GIVEN = '{"text": "a"}'


def visit(tour: Tour) -> None:
    with tempfile.TemporaryDirectory(prefix="toolcrib-bench-") as folder:
        for area in (_authoring, _granting, _deciding, _operating):
            area(tour, Path(folder))


def _write(tour: Tour, folder: Path, name: str, version: str) -> Path:
    (package := folder / name).mkdir(exist_ok=True)
    upload = tour.upload(name, version)
    (package / "manifest.json").write_text(json.dumps(upload["manifest"]))
    (package / "main.js").write_text(upload["runtime"]["source"])
    return package


def _authoring(tour: Tour, folder: Path) -> None:
    command, name, instance = tour.command, new_name(), new_name()
    command("init", folder / "starter")
    (description := folder / "openapi.json").write_text(json.dumps(echo_description(tour.actions)))
    imported = ("--id", "imported", "--base-url", tour.gateway.echo_url, "--out", folder / "imported")
    command("import-openapi", description, *imported)
    command("validate", package := _write(tour, folder, name, "1"))
    command("run", package, "a0", _GIVEN)
    for version in ("1", "2"):
        command("push", _write(tour, folder, name, version))
        command("test", name, "a0", _GIVEN)
        command("publish", name)
    command("upgrade", name, "2")
    command("secret set", name, "KEY", typed=new_name())
    command("secret confirm", name, "KEY", tour.gateway.echo_url.removeprefix("http://"))
    command("secret list", name)
    command("secret delete", name, "KEY")
    command("instance create", instance, name)
    command("instance configure", instance)
    command("instance list")
    command("instance delete", instance, "--yes")
    for version in ("1", "2"):
        named = (f"custom_{name}", name, version, "--action", "a0", "--not-isolated", "--json")
        descriptor = json.loads(command("descriptor publish", *named))["id"]
    command("descriptor upgrade", descriptor)
    command("descriptor list")
    command("descriptor delete", f"custom_{name}", "--yes")
    command("tools")
    command("api", "GET", "packages/")
    command("revoke", name, "1", "--reason", "Replaced.")
    command("disable", name)
    command("enable", name)
    command("delete", name, "--yes")


def _granting(tour: Tour, folder: Path) -> None:
    command, (name, _) = tour.command, tour.published()
    command("connect", new_name(), "--grant", f"pkg:{name}:a0")
    command("agent", new_name())
    command("grant", tour.owner.get("/api/v1/me/")["subject"], f"pkg:{name}:a0", "--mode", "allow")
    command("call", f"pkg:{name}:a0", _GIVEN)
    grants = [{"tool": f"pkg:{name}:a{number}"} for number in range(tour.actions)]
    (file := folder / "access.json").write_text(json.dumps({"agents": [{"name": new_name(), "grants": grants}]}))
    command("plan", file)
    command("apply", file)


def _deciding(tour: Tour, folder: Path) -> None:
    command, (name, agent) = tour.command, tour.published()
    first, second = (agent.call(f"pkg:{name}:careful", {"number": number})["approval_id"] for number in range(2))
    command("approvals list")
    command("approvals show", first)
    command("approvals approve", first)
    command("approvals reject", second, "--reason", "No.")
    command("approvals answer", agent.call(f"pkg:{name}:ask")["input_id"])


def _operating(tour: Tour, folder: Path) -> None:
    command, ours = tour.command, ("--workspace", tour.owner.workspace)
    for label in ("doctor", "setup", "keys", "audit check", "audit events"):
        command(label)
    command("audit retention", *ours)
    command("audit erase", "user:00000000-0000-7000-8000-000000000000", *ours)
    command("audit export", folder / "log.zip", *ours)
    command("verify", folder / "log.zip", "--key", command("audit key", *ours).strip())
    command("backup", folder / "backup")
    command("restore", folder / "backup", "--home", folder / "restored")
