"""How long each page takes, over HTTP, in a workspace with a large log and as many calls as that log tells of."""

import statistics
import time
from collections.abc import Iterator
from datetime import timedelta
from uuid import UUID

import urllib3
from django.conf import settings
from django.db import connection, transaction
from django.test import Client as Browser
from django.utils import timezone

from audit.catalogue.calls import CALL_FINISHED
from audit.models import Event
from audit.review.reports import REPORTS
from benchmarks import audit, history
from foundation.ids import new_id
from runtime.approvals.models import Request, RequestStatus
from runtime.calls.models import Call
from toolcrib.client import Client
from toolcrib.home import Home
from toolcrib.pages import navigation, tallying
from workspaces import selectors
from workspaces.actors import Actor
from workspaces.models import Role, User, Workspace
from workspaces.services.members import enrol
from workspaces.services.tokens import issue_token
from workspaces.services.workspaces import create_workspace

DAYS = 90
TARGET_MS = 300
_REPEATS = 5
_CALLS_PER_TURN = 5


def _id_at(time: str) -> str:
    """SQL for an id that sorts by `time`."""
    milliseconds = f"(extract(epoch FROM {time}) * 1000)::bigint"
    return f"(lpad(to_hex({milliseconds}), 12, '0') || left(md5(random()::text), 20))::uuid"


# Copies of the calls that were really made, spread over the period. Every few in a row are one turn of one agent.
_HISTORY = f"""
    CREATE TEMPORARY TABLE history ON COMMIT DROP AS
    SELECT real.*, n, at, {_id_at("at")} AS new_id, first_value({_id_at("at")}) OVER turn AS new_turn
    FROM (SELECT n, now() - interval '{DAYS} days' * n / {{calls}} AS at FROM generate_series(1, {{calls}}) n) AS times
    JOIN (SELECT *, row_number() OVER (ORDER BY id) - 1 AS place FROM calls_call
          WHERE workspace_id = '{{workspace}}' AND status = 'succeeded') AS real ON place = n %% {{kinds}}
    WINDOW turn AS (PARTITION BY n / {_CALLS_PER_TURN} ORDER BY at);

    INSERT INTO workspaces_turn (id, created_at, closed_at, workspace_id, session_id, sender_id, opened_by_id)
    SELECT DISTINCT ON (new_turn) new_turn, at, at, workspace_id, subject_id, person_id, person_id
    FROM history ORDER BY new_turn, at;

    UPDATE history SET id = new_id, created_at = at, started_at = at, finished_at = at, turn_id = new_turn,
        cpu_us = random() * 9000, status = CASE WHEN random() < 0.02 THEN 'failed' ELSE status END;
    INSERT INTO calls_call ({{columns}}) SELECT {{columns}} FROM history ORDER BY id"""


def _person() -> User:
    return User.objects.create(email=f"{new_id().hex[-12:]}@example.com", password="!")


def _client(person: User, workspace: Workspace) -> Client:
    actor = Actor.of(person)
    _, token = issue_token(selectors.own_subject(actor, workspace), actor=actor)
    return Client(settings.PUBLIC_URL, token, workspace.slug)


def _use(workspace: Workspace, owner: Client) -> None:
    """20 members, whose 40 agents each call 5 of 24 tools, and have a request that waits."""
    tools = []
    for number in range(8):
        actions = [{"id": name, "inputSchema": {"type": "object"}} for name in ("read", "list", "update")]
        runtime = {"kind": "javascript", "entry": "guest.js"}
        manifest = {"packageId": f"service{number}", "version": "1.0.0", "runtime": runtime, "actions": actions}
        owner.post("packages/", {"manifest": manifest, "runtime": {"kind": "javascript", "source": "return {};"}})
        tools += owner.post(f"packages/service{number}/publish/")["tools"]
    for number in range(40):
        if number % 2 == 0:
            with transaction.atomic():
                enrol(workspace, person := _person(), [Role.MEMBER], actor=Actor.of(person))
            member = _client(person, workspace)
        agent = member.post("agents/", {"name": f"Assistant {number}"})["subject"]
        session = member.using(member.post("sessions/", {"agent": agent})["token"])
        for place in range(6):
            tool = tools[(number + 3 * place) % len(tools)]
            owner.post("grants/", {"subject": agent, "tool": tool, "mode": "allow" if place else "ask"})
            session.call(tool, {"customer": number})
    owner.post("budgets/", {"max_calls": 10_000})


def _backdate(workspace: Workspace, calls: int) -> None:
    kinds = Call.objects.filter(workspace=workspace, status="succeeded").count()
    columns = ", ".join(str(field.column) for field in Call._meta.concrete_fields)
    script = _HISTORY.format(calls=calls, workspace=workspace.id, kinds=kinds, columns=columns)
    asked = Request.objects.filter(workspace=workspace).values()[0]
    times = [timezone.now() - timedelta(days=DAYS) * n / calls for n in range(0, calls, 33)]
    with transaction.atomic():
        for statement in script.split(";"):
            connection.cursor().execute(statement, ())
        settled = ({"id": new_id(), "status": RequestStatus.APPROVED, "settled_at": time} for time in times)
        Request.objects.bulk_create((Request(**asked | row) for row in settled), 1000)


def prepare(home: Home, events: int) -> tuple[Workspace, User]:
    owner = _person()
    workspace = create_workspace(f"pages-{new_id().hex[-12:]}", "Benchmark", actor=Actor.of(owner))
    audit.fill(workspace.log_id, events, days=DAYS)
    _use(workspace, _client(owner, workspace))
    _backdate(workspace, events // 3)
    history.settle(home)
    tallying.catch_up(workspace)
    history.settle(home)
    return workspace, owner


def _paths(workspace: Workspace) -> Iterator[tuple[str, str]]:
    here = f"/w/{workspace.slug}/"
    for entries in navigation.MENU.values():
        yield from ((entry.title, entry.path.format(slug=workspace.slug)) for entry in entries)
    for by in ("agent", "tool", "sender", "turn"):
        yield f"Usage by {by}, {DAYS} days", f"{here}usage/?by={by}&days={DAYS}"
    yield "Usage, 24 hours", f"{here}usage/?days=1"
    yield "Settled requests", f"{here}approvals/?show=settled"
    yield "One request", f"{here}approvals/{Request.objects.filter(workspace=workspace).earliest('pk').id}/"
    for state in ("failed", "unresolved", "expired"):
        yield f"Calls that are {state}", f"/admin/calls/call/?state={state}"
    yield "One call", f"/admin/calls/call/{Call.objects.filter(workspace=workspace).latest('pk').id}/change/"
    call: UUID | None = Event.objects.filter(log=workspace.log_id, type=CALL_FINISHED.name).earliest("pk").call
    yield "One call's story", f"{here}review/calls/{call}/"
    for name in ("reports", "access", "exports", "integrity"):
        yield f"Review: {name}", f"{here}review/{name}/"
    for name in REPORTS:
        yield f"Report: {name}", f"{here}review/reports/{name}/"


def measure(workspace: Workspace, owner: User) -> dict[str, float]:
    """Each page's median time in milliseconds, after one request to warm it."""
    (browser := Browser()).force_login(owner)
    cookie = {"Cookie": browser.cookies[settings.SESSION_COOKIE_NAME].OutputString([])}

    def timed(path: str) -> float:
        began = time.perf_counter()
        response = urllib3.request("GET", settings.PUBLIC_URL + path, headers=cookie, redirect=False, timeout=120)
        if response.status != 200:
            raise RuntimeError(f"{path} answered {response.status}")
        return 1000 * (time.perf_counter() - began)

    return {
        label: statistics.median([timed(path) for _ in range(1 + _REPEATS)][1:]) for label, path in _paths(workspace)
    }


def run(home: Home, events: int = audit.LARGE) -> list[tuple[str, str]]:
    times = measure(*prepare(home, events))
    within = sum(milliseconds <= TARGET_MS for milliseconds in times.values())
    return [
        (f"Pages within {TARGET_MS} ms at {events:,} events and {events // 3:,} calls", f"{within} of {len(times)}"),
        ("The median page", f"{statistics.median(times.values()):.0f} ms"),
        *((label, f"{times[label]:.0f} ms") for label in sorted(times, key=lambda label: -times[label])),
    ]
