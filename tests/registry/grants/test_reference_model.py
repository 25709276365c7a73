"""Random grants, revocations, turns and calls on the real stack agree with a plain model of the rules."""

import itertools
import random
from collections import Counter
from dataclasses import dataclass

import pytest
from django.utils import timezone

from registry.grants.models import Grant
from tests.support.workspace import Space
from tests.workspaces.owner_only import publish_owner_only

CONDITIONS = {"": None, "args.n < 100": lambda n: n < 100, "args.n >= 100": lambda n: n >= 100}
TOOLS = {"plain": {}, "careful": {"approval": "confirm"}}
SCOPED = {"inputSchema": {"type": "object", "properties": {"region": {}}}, "scopeFields": ["region"]}
AUTHORITY = ["not_permitted", "pending_approval", "succeeded"]


@dataclass
class Given:
    id: str
    holder: str
    tool: str
    mode: str
    condition: str
    regions: list

    def truths(self, arguments):
        """Whether it covers the call: both answers, where that can't be told."""
        n, region = arguments.get("n"), arguments.get("region")
        condition = {True} if not self.condition else {True, False}
        if self.condition and isinstance(n, int):
            condition = {CONDITIONS[self.condition](n)}
        scope = {True} if not self.regions else {region in self.regions} if region else {True, False}
        return {a and b for a in condition for b in scope}


def expected(grants, package, arguments, owner_is_responsible):
    """The least authority in any world that the grants' truths allow."""

    def in_world(truths):
        modes = {grant.mode for grant, true in zip(grants, truths, strict=True) if true}
        if not modes or "deny" in modes or (package == "owners" and not owner_is_responsible):
            return "not_permitted"
        return "pending_approval" if "ask" in modes or package == "careful" else "succeeded"

    return min(map(in_world, itertools.product(*(grant.truths(arguments) for grant in grants))), key=AUTHORITY.index)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_call_path_agrees_with_the_model(space, seed):
    chance = random.Random(seed)
    tools = {name: space.publish(package=name, action=SCOPED | it) for name, it in TOOLS.items()}
    tools["owners"] = publish_owner_only(space)
    member, agent = space.member("member"), space.agent()
    space.post("permissions/", {"holder": member.subject, "permission": "use_agent", "object": agent.subject})
    started, made = space.post("sessions/", {"agent": agent.subject}), space.post("workflows/", {"name": "w"})
    session, workflow = (Space(space.url, it["token"], space.workspace, it["subject"]) for it in (started, made))
    callers, turns = [member, agent, session, workflow], f"sessions/{started['id']}/turns/"
    given, turn, seen = [], None, Counter()

    for step in range(75):
        caller, package = chance.choice(callers), chance.choices(list(tools), [4, 1, 1])[0]
        match chance.choices(["grant", "end", "turn", "call"], [5, 2, 1, 5])[0] if step > 8 else "grant":
            case "grant":
                mode = chance.choices(["allow", "ask", "deny"], [6, 2, 1])[0]
                condition, regions = chance.choice(list(CONDITIONS)), chance.choice([[], [], ["eu"], ["eu", "us"]])
                if package == "owners":  # It takes no arguments.
                    condition, regions = "", []
                scope = {"region": regions} if regions else None
                made = space.grant(caller, tools[package], mode, condition=condition, scope=scope)
                given.append(Given(made["id"], caller.subject, package, mode, condition, regions))
            case "end" if given:
                ended = given.pop(chance.randrange(len(given)))
                caller, package = next(it for it in callers if it.subject == ended.holder), ended.tool
                if chance.random() < 0.5:
                    space.delete(f"grants/{ended.id}/")
                else:
                    Grant.objects.filter(pk=ended.id).update(expires_at=timezone.now())
            case "turn":
                caller = session
                turn = space.delete(f"{turns}{turn['id']}/") if turn else space.post(turns, {"sender": member.subject})

        holders = {caller.subject, agent.subject} if caller is session else {caller.subject}
        held = [grant for grant in given if grant.holder in holders and grant.tool == package]
        owner_is_responsible = caller is not member and not (caller is session and turn)
        for _ in range(2):  # The second call meets the cached authority.
            drawn = {"n": chance.choice([5, 5, 100, 500, "5", None]), "region": chance.choice(["eu", "eu", "us", None])}
            arguments = {key: value for key, value in drawn.items() if value is not None and package != "owners"}
            reply = caller.request("POST", "calls/", {"tool": tools[package], "arguments": arguments}).json()
            actual = reply.get("status") or reply["error"]["code"]
            assert actual == expected(held, package, arguments, owner_is_responsible), (step, held, arguments)
            seen[actual] += 1
            if actual == "pending_approval":  # Or else the same request would get this call again.
                caller.post(f"calls/{reply['id']}/cancel/")
    assert min(seen[outcome] for outcome in AUTHORITY) >= 10, seen
