"""Every route of the REST API."""

import time
from typing import Any

import urllib3

from benchmarks.wide.tour import Tour, new_name
from toolcrib.client import raise_refusal

_GIVEN = {"text": "a"}


def visit(tour: Tour) -> None:
    for area in (_people, _automations, _authoring, _granting, _calling, _reviewing):
        area(tour)


def _rows(tour: Tour, route: str, name: object, *, delete: bool = True) -> None:
    tour.route(f"GET {route}/")
    tour.route(f"GET {route}/{{id}}/", name)
    if delete:
        tour.route(f"DELETE {route}/{{id}}/", name)


def _people(tour: Tour) -> None:
    route = tour.route
    route("GET /api/v1/me/")
    route("POST /api/v1/workspaces/", slug=new_name(), name="Another")
    route("GET /api/v1/workspaces/")
    route("GET ")
    route("PATCH ", name=new_name())
    unwanted, invitation = (
        route("POST invitations/", email=f"{new_name()}@example.com", roles=["member"]) for _ in range(2)
    )
    route("GET invitations/")
    route("DELETE invitations/{id}/", unwanted["id"])
    with tour.timing("POST /api/v1/invitations/accept/"):
        joining = {"code": invitation["code"], "password": new_name() * 2}
        raise_refusal(urllib3.request("POST", f"{tour.owner.url}/api/v1/invitations/accept/", json=joining))
    member = route("GET members/")["results"][0]
    route("PUT members/{id}/", member["id"], roles=["author"])
    group = route("POST groups/", name=new_name())
    route("PUT groups/{id}/", group["id"], members=[member["subject"]])
    held = route("POST permissions/", holder=group["holder"], permission="review_log", object="workspace")
    route("GET permissions/")
    route("DELETE permissions/{id}/", held["id"])
    _rows(tour, "groups", group["id"])
    _rows(tour, "members", member["id"])
    route("POST audit/erasures/", person=member["subject"])


def _automations(tour: Tour) -> None:
    route = tour.route
    agent = route("POST agents/", name=new_name())
    session = route("POST sessions/", agent=agent["subject"])["id"]
    route("POST sessions/{id}/renew/", session)
    turn = route("POST sessions/{session_id}/turns/", session)["id"]
    route("GET sessions/{session_id}/turns/", session)
    for method in ("GET", "DELETE"):
        route(method + " sessions/{session_id}/turns/{id}/", session, turn)
    _rows(tour, "sessions", session)
    for made, body in {
        "tokens": {"subject": agent["subject"]},
        "webhooks": {"subject": agent["subject"], "url": f"{tour.gateway.echo_url}/echo"},
        "channels": {"name": new_name(), "url": tour.gateway.echo_url.replace("http", "json")},
        "approval-rules": {"quorum": 1},
    }.items():
        row = route(f"POST {made}/", **body)
        route(f"GET {made}/")
        route(f"DELETE {made}/{{id}}/", row["id"])
    _rows(tour, "budgets", route("POST budgets/", agent=agent["subject"], period="month", max_calls=10**6)["id"])
    _rows(tour, "agents", agent["id"])
    _rows(tour, "workflows", route("POST workflows/", name=new_name())["id"])
    route("POST authoring-agents/", name=new_name())


def _authoring(tour: Tour) -> None:
    route, name, instance = tour.route, new_name(), new_name()
    route("POST packages/", **tour.upload(name, "1"), uiAssets={"index.html": "<p>Hello</p>"})
    route("GET tests/{id}/", route("POST packages/{id}/test/", name, action="a0", arguments=_GIVEN)["id"])
    route("POST packages/{id}/publish/", name)
    route("POST packages/{id}/ui/", name)
    route("POST instances/", name=instance, package=name)
    route("PUT instances/{id}/environment/", instance, environment={})
    route("PUT packages/{id}/", name, **tour.upload(name, "2"))
    route("GET packages/{id}/draft/", name)
    route("POST packages/{id}/publish/", name)
    for kind, which in (("packages", name), ("instances", instance)):
        route(f"PUT {kind}/{{id}}/secrets/{{name}}/", which, "KEY", value=new_name())
        hosts = [tour.gateway.echo_url.removeprefix("http://")]
        route(f"POST {kind}/{{id}}/secrets/{{name}}/confirm/", which, "KEY", hosts=hosts)
        route(f"GET {kind}/{{id}}/secrets/", which)
        route(f"POST {kind}/{{id}}/upgrade/", which, version="2", acknowledge=True)
        route(f"DELETE {kind}/{{id}}/secrets/{{name}}/", which, "KEY")
    named: dict[str, Any] = {"name": f"custom_{name}", "package": name, "action": "a0", "isolated": False}
    descriptor = [route("POST descriptors/", version=version, **named) for version in ("1", "2")][-1]
    route("POST descriptors/{id}/upgrade/", descriptor["id"], acknowledge=True)
    _rows(tour, "descriptors", descriptor["id"], delete=False)
    _rows(tour, "catalogue", named["name"])
    route("GET packages/{id}/versions/", name)
    route("GET packages/{id}/versions/{version}/", name, "2")
    route("POST packages/{id}/versions/{version}/revoke/", name, "1", reason="Replaced.")
    route("PUT packages/{id}/scope/", name, scope="private")
    route("POST packages/{id}/disable/", name)
    route("POST packages/{id}/enable/", name)
    _rows(tour, "instances", instance)
    _rows(tour, "packages", name)


def _granting(tour: Tour) -> None:
    route, (name, agent) = tour.route, tour.published()
    subject = agent.get("/api/v1/me/")["subject"]
    grants = [{"tool": f"pkg:{name}:a{number}", "mode": "allow"} for number in range(tour.actions)]
    _rows(tour, "definitions", route("POST definitions/", agent=subject, grants=grants)["id"], delete=False)
    route("GET tools/", client=agent)
    route("POST grants/explain/", subject=subject, tool=f"pkg:{name}:a0", arguments=_GIVEN)
    _rows(tour, "grants", route("POST grants/", subject=subject, tool=f"pkg:{name}:ask")["id"])
    declared = [{"name": new_name(), "grants": grants}]
    route("POST apply/", agents=declared, expect=route("POST plan/", agents=declared)["digest"])
    own = tour.owner.get("/api/v1/me/")["subject"]
    route("POST plan/", grants=[{"subject": own, **grant} for grant in grants])
    route("DELETE agents/{id}/", subject.removeprefix("agent:"))


def _calling(tour: Tour) -> None:
    route, (name, agent) = tour.route, tour.published()
    call = route("POST calls/", client=agent, tool=f"pkg:{name}:a0", arguments=_GIVEN)
    _rows(tour, "calls", call["id"], delete=False)
    route("GET usage/", query="?group_by=agent,tool")
    approval = agent.call(f"pkg:{name}:careful")["approval_id"]
    _rows(tour, "approvals", approval, delete=False)
    route("POST approvals/{id}/decision/", approval, decision="approve")
    question = agent.call(f"pkg:{name}:ask")["input_id"]
    _rows(tour, "inputs", question, delete=False)
    route("POST inputs/{id}/answer/", question)
    route("POST calls/{id}/cancel/", agent.call(f"pkg:{name}:careful", _GIVEN)["id"])
    route("POST calls/{id}/resolve/", agent.call(f"pkg:{name}:hang", {"hang": True})["id"], note="It had no effect.")
    lost = agent.get(f"calls/{agent.call(f'pkg:{name}:job', {'hang': True})['id']}/?wait=10")["id"]
    route("POST jobs/{id}/resolve/", lost, task_id="task")
    _rows(tour, "jobs", lost, delete=False)
    route("POST jobs/{id}/cancel/", lost)
    while tour.owner.get("audit/status/")["lag_seconds"]:
        time.sleep(0.1)
    route("GET audit/receipts/{id}/", call["id"])
    event = route("GET audit/events/", query=f"?call={call['id']}")["results"][0]["id"]
    _rows(tour, "audit/events", event, delete=False)
    route("GET audit/events/{id}/proof/", event)


def _reviewing(tour: Tour) -> None:
    route = tour.route
    for each in ("key", "status", "retention"):
        route(f"GET audit/{each}/")
    route("PUT audit/retention/", retention_days=400)
    route("GET audit/consistency/", query="?old=3")
    schedule = route("POST audit/schedules/", destination="home", enabled=False)["id"]
    route("PATCH audit/schedules/{id}/", schedule, every_minutes=120)
    _rows(tour, "audit/schedules", schedule, delete=False)
    export = route("POST audit/exports/")["id"]
    while route("GET audit/exports/{id}/", export)["status"] != "ready":
        time.sleep(0.1)
    route("GET audit/exports/")
    route("GET audit/exports/{id}/file/", export)
    route("POST audit/check/")
    while not tour.owner.get("audit/status/")["checked_at"]:  # It would slow whatever is timed next.
        time.sleep(0.1)
