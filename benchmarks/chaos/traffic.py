"""Clients that keep calling, and a person who keeps deciding. Both retry whatever gets no answer."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from foundation.errors import Refusal
from toolcrib.client import Client

_CLIENTS = 12
_PATIENCE = 90
_SOURCE = """const { action, params, context } = input.request;
const body = JSON.stringify({ ...params, callId: context.callId });
return await (await fetch("URL/" + action, { method: "POST", body })).json();"""
_WORKFLOW = {
    **{step: step for step in ("start", "poll", "finalize")},
    "taskId": "/id",
    "state": "/state",
    "succeeded": ["done"],
    "intervalSeconds": 0.1,
}
_MODES = {"pay": "allow", "refund": "ask", "render": "allow"}


class Traffic:
    def __init__(self, owner: Client, provider_url: str, seed: int) -> None:
        self.owner, self.seed = owner, seed
        self.accepted: dict[str, str] = {}
        """The id of each accepted call, by the client's name for its request."""
        self.faults: list[str] = []
        self.enough = threading.Event()
        self.over = threading.Event()
        actions: list[Any] = [{"id": "pay"}, {"id": "refund"}, {"id": "render", "workflow": _WORKFLOW}]
        actions += [{"id": step, "private": True} for step in ("start", "poll", "finalize")]
        manifest = {
            "packageId": "chaos",
            "runtime": {"kind": "javascript"},
            "limits": {"wallMs": 10_000},
            "actions": actions,
        }
        source = _SOURCE.replace("URL", provider_url)
        owner.post("packages/", {"manifest": manifest, "runtime": {"kind": "javascript", "source": source}})
        owner.post("packages/chaos/publish/")
        made = owner.post("agents/", {"name": "chaos"})
        for action, mode in _MODES.items():
            owner.post("grants/", {"subject": made["subject"], "tool": f"pkg:chaos:{action}", "mode": mode})
        self.agent = owner.using(made["token"])
        self.clients = [threading.Thread(target=self._call, args=(number,), daemon=True) for number in range(_CLIENTS)]
        for thread in (*self.clients, threading.Thread(target=self._decide, daemon=True)):
            thread.start()

    def _requests(self, client: int) -> Iterator[tuple[str, dict[str, Any]]]:
        chance, number = random.Random(f"{self.seed}/{client}"), 0
        while not self.enough.is_set():
            number += 1
            action = chance.choices(list(_MODES), [90, 5, 5])[0]
            arguments = {"request": f"{client}/{number}", "seconds": chance.choice([0, 0, 0.02, 0.3])}
            yield arguments["request"], {"tool": f"pkg:chaos:{action}", "arguments": arguments}  # type: ignore[misc]

    def _call(self, client: int) -> None:
        for name, body in self._requests(client):
            deadline = time.monotonic() + _PATIENCE
            while name not in self.accepted:
                try:
                    self.accepted[name] = self.agent.post("calls/?wait=0.5", body, headers={"Idempotency-Key": name})[
                        "id"
                    ]
                except Refusal as refusal:
                    expected = refusal.code == "unreachable" or refusal.status in (429, 503)
                    if not expected or time.monotonic() > deadline:
                        self.faults.append(f"request {name} got {refusal.status} {refusal.code}")
                        return
                    time.sleep(0.2)

    def _decide(self) -> None:
        chance = random.Random(self.seed)
        while not self.over.wait(0.2):
            with suppress(Refusal):
                for approval in self.owner.get("approvals/?status=pending")["results"]:
                    decision = "approve" if chance.random() < 0.8 else "reject"
                    self.owner.post(f"approvals/{approval['id']}/decision/", {"decision": decision})
