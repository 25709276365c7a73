"""More real activity, so that every page has something to show."""

import json
import time
from typing import Any

from toolcrib.client import Client, raise_refusal
from toolcrib.demo.providers import UNKNOWN_ORDER, Providers
from toolcrib.demo.publishing import publish_example


def new_agent(owner: Client, name: str, route: str = "agents/") -> Any:
    """Those of a later run are numbered, so that pages can tell them apart."""
    earlier = sum(agent["name"].startswith(name) for agent in owner.all("agents/"))
    return owner.post(route, {"name": f"{name} {earlier + 1}" if earlier else name})


def receipt_of(reviewer: Client, call_id: str) -> bytes:
    """Waits a moment, if it must, for the call's last event to be sealed."""
    for _ in range(50):
        response = reviewer.request("GET", f"audit/receipts/{call_id}/")
        if "Retry-After" not in response.headers:
            break
        time.sleep(0.2)
    raise_refusal(response)
    return response.data


def _propose(owner: Client) -> None:
    """An authoring agent lengthens the time for a full refund, and asks to publish that."""
    author = owner.using(new_agent(owner, "Tool builder", "authoring-agents/")["token"])
    draft = author.call("gateway_capability_packages_get", {"packageId": "refunds"})["result"]
    upload = {key: draft[key] for key in ("manifest", "runtime", "files") if key in draft}
    changed = (
        json.dumps(upload).replace("1.0.0", "1.1.0").replace("<= 30", "<= 45").replace("for 30 days", "for 45 days")
    )
    author.call("gateway_capability_packages_update", json.loads(changed))
    author.call("gateway_capability_packages_publish", {"packageId": "refunds"})


def leave(owner: Client, support: Any, world: Providers) -> None:
    def grant(holder: Any, tool: str, mode: str, **terms: str) -> None:
        owner.post("grants/", {"subject": holder["subject"], "tool": f"pkg:{tool}", "mode": mode, **terms})

    def decide(call: Any, decision: str, reason: str) -> None:
        owner.post(f"approvals/{call['approval_id']}/decision/", {"decision": decision, "reason": reason})
        owner.get(f"calls/{call['id']}/?wait=30")

    publish_example(owner, "paid-render", {"render_url": world.url, "render_token": world.token})
    returns, marketing = (new_agent(owner, name) for name in ("Returns desk", "Marketing assistant"))
    for tool in ("refunds:order.get", "refunds:order.cancel"):
        grant(support, tool, "allow")
    grant(returns, "refunds:quote", "allow")
    grant(returns, "refunds:pay", "allow", condition="args.amount < 100")
    grant(returns, "refunds:pay", "ask", condition="args.amount >= 100")
    grant(marketing, "paid-render:render", "ask")
    grant(marketing, "refunds:pay", "deny")
    owner.post("budgets/", {"agent": marketing["subject"], "period": "month", "max_calls": 20})
    owner.post("budgets/", {"tool": "pkg:refunds:pay", "max_calls": 200, "max_cpu_seconds": 600})

    owner.post("approval-rules/", {"tool": "pkg:paid-render:render", "expires_after_seconds": 4 * 3600})

    video = owner.using(marketing["token"]).call("pkg:paid-render:render", {"script": "A tour of the spring range."})
    owner.using(marketing["token"]).request("POST", "calls/", {"tool": "pkg:refunds:pay", "arguments": {}})
    session = owner.post("sessions/", {"agent": returns["subject"]})
    desk = owner.using(session["token"])
    for turn in range(3):
        owner.post(f"sessions/{session['id']}/turns/")
        for number in range(2 + 2 * turn):
            quote = desk.call("pkg:refunds:quote", {"price": 19 + 11 * number, "daysSincePurchase": 12 * number})
            desk.call("pkg:refunds:pay", {"order": f"B-{turn}{number:02}", **quote["result"]})
    decide(desk.call("pkg:refunds:pay", {"order": "B-900", "amount": 950}), "reject", "That is more than the order.")
    decide(video, "approve", "It is within this month's budget.")

    assistant = owner.using(support["token"])
    for order in ("A-1042", UNKNOWN_ORDER):
        assistant.call("pkg:refunds:order.get", {"order": order})
    assistant.call("pkg:refunds:order.cancel", {"order": "A-1077"})
    assistant.call("pkg:refunds:pay", {"order": "A-1063", "amount": 120})
    grant(marketing, "refunds:quote", "ask")
    owner.using(marketing["token"]).call("pkg:refunds:quote", {"price": 129, "daysSincePurchase": 20})
    _propose(owner)
    export = owner.post("audit/exports/")
    while owner.get(f"audit/exports/{export['id']}/")["status"] not in ("ready", "failed"):
        time.sleep(0.1)
