"""A workspace with one of everything, and what its objects are called in URLs."""

import re
import secrets
from dataclasses import dataclass, field

from django.apps import apps

from audit import sealing
from audit.exports import requests as exports
from audit.models import Event
from foundation.outbox import Outgoing
from tests.support.workspace import Space, package_body
from toolcrib.models import Tally, TallyMark

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_SOURCE = """const { action, params } = input.request;
    if (action === "ask") return { ok: true, userInputRequest: { title: "MARK", input: { kind: "resume" } } };
    return { id: "MARK", state: "done", params };"""
_WORKFLOW = {"start": "start", "poll": "poll", "taskId": "/id", "state": "/state", "succeeded": ["done"]}
_ACTIONS = [
    *({"id": name, "inputSchema": {"type": "object"}} for name in ("run", "careful", "ask")),
    {"id": "job", "workflow": _WORKFLOW | {"intervalSeconds": 0.1}},
    *({"id": name, "private": True} for name in ("start", "poll")),
]


@dataclass
class Furnished:
    space: Space
    mark: str
    """It is in every name and text."""
    names: dict = field(default_factory=dict)
    """For the word before a parameter in a URL, the value that names this workspace's object."""

    def rows(self):
        """Everything stored for the workspace. Its revision stands for the tables of groups and permissions."""
        workspace = self.space.row
        found = {"events": set(Event.objects.filter(log=workspace.log_id).values_list("id", flat=True))}
        for model in apps.get_models():
            # Messages on their way out, and the tallies behind the metrics, change in their own time.
            if not issubclass(model, (Outgoing, Tally, TallyMark)) and any(
                column.name == "workspace" for column in model._meta.fields
            ):
                found[model._meta.label] = list(model.objects.filter(workspace=workspace).order_by("pk").values())
        return found

    def telltales(self):
        """Strings that nobody outside the workspace should be shown."""
        rows = [row for table in self.rows().values() for row in table]
        ids = {str(row.get("id") if isinstance(row, dict) else row) for row in rows}
        return {self.mark, self.space.workspace, self.space.person.email, *filter(UUID.fullmatch, ids)}


def furnish(upstream):
    space, mark = Space.create(), f"m{secrets.token_hex(5)}"
    space.send("PATCH", "", {"name": mark})
    member, agent = space.member("member"), space.agent(mark)
    declared = {"version": f"1.0.0-{mark}", "auth": {"secrets": [{"name": mark}]}}
    space.post("packages/", package_body(_SOURCE.replace("MARK", mark), mark, actions=_ACTIONS, **declared))
    space.put(f"packages/{mark}/secrets/{mark}/", {"value": secrets.token_hex()})
    version = space.post(f"packages/{mark}/publish/")["version"]
    tool = f"pkg:{mark}:run"
    modes = {"run": "allow", "careful": "ask", "ask": "allow", "job": "allow"}
    grants = [{"tool": f"pkg:{mark}:{action}", "mode": mode} for action, mode in modes.items()]
    definition = space.post("definitions/", {"agent": agent.subject, "grants": grants})
    session = space.post("sessions/", {"agent": agent.subject, "name": mark})
    turn = space.post(f"sessions/{session['id']}/turns/")
    channel = space.post("channels/", {"name": mark, "url": f"json://{upstream.host}/{mark}"})
    webhook = space.post("webhooks/", {"subject": agent.subject, "url": f"{upstream.url}/{mark}"})
    call, waiting, asking, job = (agent.call(grant["tool"], {"note": mark}) for grant in grants)
    agent.outcome(job)
    space.decide(agent.call(f"pkg:{mark}:careful"), "reject", reason=mark)
    group = space.post("groups/", {"name": mark, "members": [member.subject]})
    for holder in (member.subject, group["holder"]):
        for permission, on in [
            ("review_log", "workspace"),
            ("edit_package", f"package:{mark}"),
            ("approve_call", f"tool:{tool}"),
            ("use_agent", agent.subject),
        ]:
            held = space.post("permissions/", {"holder": holder, "permission": permission, "object": on})
    made = {
        route.removeprefix("audit/"): space.post(f"{route}/", body)["id"]
        for route, body in {
            "invitations": {"email": f"{mark}@example.com", "roles": ["member"]},
            "workflows": {"name": mark},
            "tokens": {"name": mark},
            "grants": {"subject": member.subject, "tool": tool},
            "approval-rules": {"tool": tool, "approvers": [space.subject]},
            "budgets": {"max_calls": 10_000, "period": "month"},
            "descriptors": {
                "name": f"custom_{mark}",
                "package": mark,
                "version": version,
                "action": "run",
                "isolated": False,
            },
            f"packages/{mark}/test": {"action": "run"},
            "audit/schedules": {"destination": "home", "enabled": False},
            "audit/exports": {},
        }.items()
    }
    sealing.seal()
    exports.fix_ranges()
    names = made | {
        **dict.fromkeys(["workspaces", "w"], space.workspace),
        **dict.fromkeys(["packages", "instances", "secrets"], mark),
        **dict.fromkeys(["sessions", "explorer"], session["id"]),
        **dict.fromkeys(["calls", "receipts"], call["id"]),
        "channels": channel["id"],
        "webhooks": webhook["id"],
        "tests": made[f"packages/{mark}/test"],
        "ui": str(apps.get_model("registry.Package").objects.get(name=mark).pk),
        "catalogue": tool,
        "versions": version,
        "members": space.all("members/")[0]["id"],
        "agents": agent.subject.removeprefix("agent:"),
        "groups": str(group["id"]),
        "permissions": held["id"],
        "definitions": definition["id"],
        "turns": turn["id"],
        "approvals": waiting["approval_id"],
        "inputs": asking["input_id"],
        "jobs": job["id"],
        "events": space.events(type="call.requested")[0]["id"],
    }
    return Furnished(space, mark, names)
