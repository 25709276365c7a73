"""Sealing, checking, exporting and verifying a large log."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from statistics import median
from typing import Any
from uuid import UUID
from zipfile import ZipFile

import orjson
import psutil
import urllib3
from django.conf import settings
from django.test import Client

from audit import integrity, recording, sealing, signing, sql
from audit.catalogue import EventType, approvals, calls, grants, people, registry
from audit.models import Event, Head
from audit.review import tallies
from audit.review.reports import REPORTS
from foundation.batching import Row
from foundation.ids import first_id_at, new_id
from toolcrib.home import Home
from workspaces.actors import Actor
from workspaces.models import User
from workspaces.services.workspaces import create_workspace

LARGE = 1_000_000

_INSERT = f"""
    WITH given AS (
        SELECT %s::uuid AS log_id, * FROM json_to_recordset(%s::json) AS given({recording.EVENT_COLUMNS})
    ), {recording.insert_events("given")} SELECT 1"""
_BARE_LOOP = """
import hashlib, json, sys
for line in open(sys.argv[1], "rb"):
    json.loads(line)
    hashlib.sha256(line).digest()
"""
_PACKAGES = ["billing", "crm", "calendar", "search", "tickets", "payroll", "mail", "storage"]


def _event(kind: EventType, actor: str, data: dict[str, Any], **fields: Any) -> Row:
    return recording.draft(kind, actor=actor, data=data, **fields)


def _activity() -> Iterator[Row]:
    """A team of 20 with 40 agents. Of their calls, 2% are refused, 3% need approval and 60% reach the network."""
    chance = random.Random(7)
    team, agents = [f"user:{new_id()}" for _ in range(20)], [f"agent:{new_id()}" for _ in range(40)]
    digests = {name: f"sha256:{chance.randbytes(32).hex()}" for name in _PACKAGES}
    owners = {agent: chance.choice(team) for agent in agents}
    for number, person in enumerate(team):
        details = {"email": f"person{number}@example.com"}
        yield _event(people.MEMBER_ADDED, team[0], {"subject": person, "roles": ["approver"]}, details=details)
    for number, agent in enumerate(agents):
        data = {"subject": agent, "owner": owners[agent]}
        yield _event(people.AGENT_CREATED, owners[agent], data, details={"name": f"Assistant {number}"})
    for name, digest in digests.items():
        yield _event(
            registry.PACKAGE_PUBLISHED, team[0], {"name": name, "version": "1.0.0", "digest": digest, "author": team[1]}
        )
    held: list[dict[str, Any]] = []
    for number in count():
        if number < 200 or number % 500 == 0:
            tool = f"pkg:{chance.choice(_PACKAGES)}:{chance.choice(['read', 'list', 'update'])}"
            mode = "ask" if chance.random() < 0.03 else "allow"
            held.append({"grant": new_id(), "subject": chance.choice(agents), "tool": tool, "mode": mode})
            yield _event(grants.GRANT_CREATED, team[0], held[-1])
            if len(held) > 300:
                yield _event(grants.GRANT_REVOKED, team[0], held.pop(0))
        grant = chance.choice(held)
        yield from _call(chance, grant, owners[grant["subject"]], digests, chance.choice(team))


def _call(chance: random.Random, grant: Row, person: str, digests: dict[str, str], approver: str) -> Iterator[Row]:
    agent, tool, package = grant["subject"], grant["tool"], grant["tool"].split(":")[1]
    if chance.random() < 0.02:
        details = {"name": tool, "message": "You may not call this tool."}
        yield _event(calls.CALL_DENIED, agent, {"reason": "no_grant", "tool": tool, "person": person}, details=details)
        return
    own = {"call": new_id(), "person": UUID(person.removeprefix("user:"))}
    code = {"tool": tool, "version": "1.0.0", "digest": digests[package]}
    arguments = orjson.dumps({"customer": chance.randrange(10**6), "note": "Please look at last month's invoice."})
    data = {**code, "grant": grant["grant"], "mode": grant["mode"], "person": person, "token": grant["grant"]}
    yield _event(calls.CALL_REQUESTED, agent, data | {"descriptor": grant["grant"]}, content=arguments, **own)
    if grant["mode"] == "ask":
        request = {"request": new_id()}
        yield _event(approvals.APPROVAL_REQUESTED, agent, code | request | {"independent": False}, **own)
        decision = request | {"decision": "approve"}
        yield _event(approvals.APPROVAL_DECIDED, approver, decision, details={"reason": "Agreed."}, **own)
    yield _event(calls.CALL_STARTED, "system", {"worker": "worker-1:4242"}, **own)
    usage = {"cpu_us": chance.randrange(9000), "wall_us": chance.randrange(10**6), "peak_memory_bytes": 2**21}
    data, details = {"status": "succeeded", "digest": code["digest"], "usage": usage}, {}
    if chance.random() < 0.6:
        made = {"method": "POST", "host": f"{package}.example.com", "status": 200, "sent_bytes": 90, "refused": False}
        data |= {"requests": [made], "secrets": [f"{package.upper()}_KEY"]}
        details = {"paths": ["/v1/records"]}
    yield _event(calls.CALL_FINISHED, "system", data, details=details, content=b'{"result":%b}' % arguments, **own)


def _dated(row: Row, when: datetime) -> Row:
    event_id = str(UUID(int=first_id_at(when).int | UUID(row["event_id"]).int & (2**80 - 1)))
    event = orjson.loads(row["event_line"]) | {"id": event_id, "time": when}
    line = orjson.dumps(event, option=orjson.OPT_UTC_Z).decode()
    return row | {"event_id": event_id, "event_time": when, "event_line": line}


def fill(log_id: UUID, events: int, *, days: int = 90) -> float:
    """Add sealed events, spread over the last `days`. Returns the seconds that sealing them took."""
    step, start = timedelta(days=days) / events, datetime.now(UTC) - timedelta(days=days)
    rows = (_dated(row, start + step * number) for number, row in enumerate(islice(_activity(), events)))
    # The stack's own sealer waits meanwhile, and does not take the log for one that needs a check.
    with sql.exclusively("audit heads", wait=True):
        Head.objects.update_or_create(log_id=log_id, defaults={"checked_at": datetime.now(UTC)})
        while batch := list(islice(rows, 5000)):
            sql.rows(_INSERT, [log_id, orjson.dumps(batch).decode()])
        began = time.perf_counter()
        sealing.seal()
        seconds = time.perf_counter() - began
    tallies.catch_up(log_id)
    return seconds


def _timed(*arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of a Python process."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-P", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - began, peak / 1e6


def _measure(home: Home, events: int, folder: Path) -> Iterator[tuple[str, str]]:
    owner = User.objects.create(email=f"{new_id().hex}@example.com", password="!")
    workspace = create_workspace(f"audit-{new_id().hex[-12:]}", "Benchmark", actor=Actor.of(owner))
    log_id, size, export = workspace.log_id, f"{events:,} events", folder / f"{events}.zip"
    yield f"Seal {size}", f"{events / fill(log_id, events):,.0f} events/s"
    began = time.perf_counter()
    if alarm := integrity.check(log_id):
        raise RuntimeError(alarm)
    yield f"Check {size} in the database", f"{time.perf_counter() - began:.1f} s"
    seconds, peak = _timed(
        "-m", "toolcrib", "audit", "--home", home.path, "export", export, "--workspace", workspace.slug
    )
    yield f"Export {size}", f"{seconds:.1f} s, {peak:.0f} MB; the file is {export.stat().st_size / 1e6:.0f} MB"
    seconds, peak = _timed("-m", "toolcrib", "verify", export, "--key", signing.keys_of(log_id)[0])
    with ZipFile(export) as archive:
        bare, _ = _timed("-c", _BARE_LOOP, archive.extract("events.jsonl", folder))
    yield f"Verify {size}", f"{seconds:.1f} s, {peak:.0f} MB; {bare / seconds:.2f} of a bare loop's speed"
    times = page_times(owner, workspace.slug, log_id)
    slowest = max(times, key=times.__getitem__)
    yield f"Slowest of {len(times)} review pages at {size}", f"{times[slowest] * 1000:.0f} ms (review/{slowest[:30]})"


def page_times(owner: User, slug: str, log_id: UUID) -> dict[str, float]:
    """The median seconds that the running stack takes over each review page."""
    browser = Client()
    browser.force_login(owner)
    cookie = {"Cookie": f"{settings.SESSION_COOKIE_NAME}={browser.session.session_key}"}
    request = Event.objects.filter(log=log_id, type="call.requested").latest("id")
    searches = [
        "",
        "type=call.denied",
        f"actor={request.actor}",
        "text=nowhere",
        f"until={date.today() - timedelta(45)}",
    ]
    paths = [*(f"?{query}" for query in searches), f"calls/{request.call}/", "access/", "exports/", "integrity/"]
    times = {}
    for path in [*paths, *(f"reports/{name}/" for name in REPORTS)]:
        samples = []
        for _ in range(9):
            began = time.perf_counter()
            reply = urllib3.request(
                "GET", f"{settings.PUBLIC_URL}/w/{slug}/review/{path}", headers=cookie, redirect=False, timeout=60
            )
            samples.append(time.perf_counter() - began)
            if reply.status != 200:
                raise RuntimeError(f"review/{path} answered {reply.status}")
        times[path] = median(samples)
    return times


def run(home: Home, large: int = LARGE) -> list[tuple[str, str]]:
    """At a tenth of `large`, and at `large`."""
    with tempfile.TemporaryDirectory() as folder:
        return [figure for events in (large // 10, large) for figure in _measure(home, events, Path(folder))]
