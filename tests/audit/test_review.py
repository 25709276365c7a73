"""The compliance review's pages, and the log's pages in the admin site."""

import csv
import io
import json
import re
from dataclasses import dataclass
from datetime import timedelta
from html import unescape

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from audit import sealing
from audit.models import Event, Schedule
from audit.pages import reports as report_pages
from audit.review import grants, search, tables
from audit.review.reports import REPORTS
from benchmarks.audit import fill
from tests.support.audit import key_of, note, verify
from tests.support.upstream import Upstream
from tests.support.workspace import Space

HOSTILE = "=1+1<img src=x onerror=alert(1)>"


class Pages:
    """A member, signed in."""

    def __init__(self, member):
        self.client, self.base = Client(SERVER_NAME="127.0.0.1"), f"/w/{member.workspace}/review/"
        self.client.force_login(member.person)

    def get(self, path="", **query):
        sealing.seal()
        return self.client.get(path if path.startswith("/") else self.base + path, query)

    def text(self, path="", **query):
        response = self.get(path, **query)
        assert response.status_code == 200
        return words(response)

    def post(self, path, data=None):
        sealing.seal()
        return self.client.post(path if path.startswith("/") else self.base + path, data, follow=True)

    def file(self, path, **query):
        return b"".join(self.get(path, **query).streaming_content)

    def report(self, name, **query):
        lines = list(csv.reader(io.StringIO(self.file(f"reports/{name}/", csv=1, **query).decode("utf-8-sig"))))
        gap = lines.index([])
        stated = dict(lines[gap + 1 :])
        assert stated["Rows"] == f"{gap - 1:,}"
        assert {"Filter", "Checkpoint", "Evidence for"} <= stated.keys()
        return [dict(zip(lines[0], line, strict=True)) for line in lines[1:gap]]


def words(response):
    html = response.content.decode()
    assert "<img src=x" not in html
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


@dataclass
class Day:
    space: Space
    pages: Pages
    call: dict
    host: str
    approver: str
    leaver: str


@pytest.fixture(scope="module")
def day(stack):
    space = Space.create()
    approver, leaver = space.member("approver"), space.member("member")
    with Upstream() as upstream:
        host = upstream.url.removeprefix("http://")
        source = f"""await gateway.secrets.get("KEY");
            await fetch("{upstream.url}/pay", {{ method: "POST" }});
            return input.request.params;"""
        tool = space.publish(source, network={"hosts": [host]}, auth={"secrets": [{"name": "KEY"}]})
        space.put("packages/demo/secrets/KEY/", {"value": "never-to-be-shown"})
        agent, idle = space.agent(HOSTILE), space.agent("Idle")
        space.grant(agent, tool, "ask")
        for holder in (idle, leaver):
            space.grant(holder, tool)
        for decider in (space, approver):
            call = agent.call(tool, {"card": HOSTILE + "4242"})
            decider.decide(call, reason=HOSTILE)
            assert agent.outcome(call)["status"] == "succeeded"
    agent.request("POST", "calls/", {"tool": HOSTILE, "arguments": {}})
    gone = next(member for member in space.all("members/") if member["subject"] == leaver.subject)
    space.delete(f"members/{gone['id']}/")
    return Day(space, Pages(space.member("reviewer")), call, host, approver.person.email, leaver.person.email)


def paths(day):
    event = day.space.events(type="approval.decided")[0]["id"]
    fixed = ["", "reports/", "access/", "exports/", "integrity/", f"calls/{day.call['id']}/", f"events/{event}/"]
    return fixed + [f"reports/{name}/" for name in REPORTS]


def test_every_page_keeps_hostile_text_as_text_and_is_only_for_reviewers(day, outsider):
    member, stranger = Pages(day.space.member("member")), Pages(outsider)
    for path in paths(day):
        assert "never-to-be-shown" not in day.pages.text(path)
        assert (member.get(path).status_code, stranger.get(day.pages.base + path).status_code) == (403, 404)
        assert Client(SERVER_NAME="127.0.0.1").get(day.pages.base + path).status_code == 302
    for path in paths(day)[5:7]:
        assert stranger.get(path).status_code == 404


def test_search_finds_events_by_type_actor_text_date_and_id(day):
    pages, tomorrow = day.pages, timezone.now().date() + timedelta(days=1)
    assert f"{HOSTILE} called pkg:demo:run" in pages.text(type="call.requested")
    assert "granted" not in pages.text(type="call.requested")
    assert "The call to pkg:demo:run ended: succeeded" in pages.text(text=day.host)
    assert f"{day.leaver} joined" in pages.text(text=day.leaver.upper())
    assert "A worker started" in pages.text(actor="system")
    assert "A worker started" not in pages.text(actor=day.space.subject)
    assert "No events match" in pages.text(since=tomorrow)
    assert "No events match" in pages.text(text='"card"')
    assert "can't end before" in pages.text(since=tomorrow, until="2020-01-01")
    assert pages.get(text=day.call["id"]).url.endswith(f"/calls/{day.call['id']}/")


def test_paging_through_a_search_misses_nothing(space, monkeypatch):
    monkeypatch.setattr(search, "WINDOW", 7)
    monkeypatch.setattr(search, "PAGE", 3)
    wanted = []
    for count in (1, 5, 2):
        wanted += note(space, "needle", count)
        note(space, "hay", 9)
    pages, found, query = Pages(space), [], "?text=needle"
    while query:
        html = pages.client.get(pages.base + unescape(query)).content.decode()
        found += re.findall(r"/events/([0-9a-f-]{36})/", html)
        query = next(iter(re.findall(r'href="(\?[^"]*before=[^"]*)"', html)), None)
    assert found == [str(event) for event in reversed(wanted)]


def test_a_story_shows_content_only_on_the_record_and_gives_a_receipt(day, tmp_path):
    path, reads = f"calls/{day.call['id']}/", len(day.space.events(type="payload.read"))
    story = day.pages.text(path)
    steps = ["published demo 1.0.0", "granted", "called", f"{day.approver} decided to approve", f"{day.host}/pay → 200"]
    assert sorted(steps, key=story.index) == steps
    assert (">4242" in story, len(day.space.events(type="payload.read"))) == (False, reads)
    assert HOSTILE + "4242" in words(day.pages.post(path))
    assert len(day.space.events(type="payload.read")) == reads + 1
    (tmp_path / "receipt").write_bytes(day.pages.file(path + "receipt/"))
    (tmp_path / "key").write_bytes(day.pages.file("integrity/", download="key"))
    assert verify(tmp_path / "receipt", key=tmp_path / "key")[0] == 0


def test_the_reports_tell_what_happened(day):
    report, owner, agent = day.pages.report, day.space.person.email, "'" + HOSTILE

    def columns(name, *wanted, **query):
        return sorted(tuple(row[column] for column in wanted) for row in report(name, **query))

    assert columns("access", "Holder", "Calls") == [(agent, "With approval"), ("Idle", "Allowed")]
    assert report("access", until=timezone.now().date() - timedelta(days=1)) == []
    assert columns("unused", "Holder", "Last used") == [("Idle", "Never")]
    assert columns("leavers", "Person", "Removed by", "Grants in force") == [(day.leaver, owner, "0")]
    assert (f"{owner} granted pkg:demo:run to Idle (allow)",) in columns("changes", "Change")
    assert columns("publications", "Version", "Author", "Second person") == [("demo 1.0.0", owner, "No")]
    decisions = [(owner, "Approved their own call"), (day.approver, "")]
    assert columns("approvals", "Decided by", "Exception") == sorted(decisions)
    assert all(re.fullmatch(r"0:00:0\d", row["Time to decide"]) for row in report("approvals"))
    assert columns("exceptions", "Decided by", "Caller") == [(owner, agent)]
    assert columns("refusals", "Tool", "Responsible") == [(agent, owner)]
    assert columns("secrets", "Secret", "Tool", "Runs") == [("KEY", "pkg:demo:run", "2")]
    assert columns("hosts", "Host", "Requests", "Refused") == [(day.host, "2", "0")]
    assert report("hosts", since="2020-01-01", until="2020-12-31") == []


def test_reports_agree_with_the_events_and_queries_do_not_grow_with_rows(space, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK", 7)
    monkeypatch.setattr(report_pages, "ROWS", 500)
    pages = Pages(space)

    def queries():
        counts = {}
        for path in ["", "access/", "integrity/", *(f"reports/{name}/" for name in REPORTS)]:
            with CaptureQueriesContext(connection) as captured:
                assert pages.client.get(pages.base + path).status_code == 200
            counts[path] = len(captured)
        return counts

    fill(space.row.log_id, 1500, days=40)
    few = queries()
    fill(space.row.log_id, 6000, days=40)
    assert {path: count for path, count in queries().items() if count > few[path] + 3} == {}

    events = [json.loads(line) for line in Event.objects.filter(log=space.row.log).values_list("line", flat=True)]
    since, until = (timezone.now().date() - timedelta(days=days) for days in (30, 10))
    period = [event for event in events if str(since) <= event["time"][:10] <= str(until)]
    requests = sum(len(event["data"].get("requests", ())) for event in period)
    assert sum(int(row["Requests"]) for row in pages.report("hosts", since=since, until=until)) == requests > 0
    refusals = sum(event["type"] == "call.denied" for event in period)
    assert len(pages.report("refusals", since=since, until=until)) == refusals > 7


def test_an_access_review_hands_its_revocations_to_an_owner(space):
    tool, pages = space.publish(), Pages(space.member("reviewer"))
    kept, dropped = (space.grant(space.agent(name), tool)["id"] for name in ("Kept", "Dropped"))
    assert "Still unmarked: 1" in words(pages.post("access/", {f"grant-{dropped}": "revoke", "sign": ""}))
    assert grants.awaiting_revocation(space.row.log_id) == []
    assert "Signed off" in words(pages.post("access/", {f"grant-{kept}": "keep", "sign": "", "note": "Q1"}))
    [signed] = space.events(type="review.signed")
    assert (signed["data"], signed["details"]) == ({"keep": [kept], "revoke": [dropped]}, {"note": "Q1"})
    assert [grant.id for grant in grants.awaiting_revocation(space.row.log_id)] == [dropped]
    assert "0 of 2" in pages.text("access/")
    assert "Open to revoke" in Pages(space).text("access/")
    space.delete(f"grants/{dropped}/")
    assert grants.awaiting_revocation(space.row.log_id) == []


def test_a_reviewer_exports_from_the_page(day, tmp_path):
    html = day.pages.post("exports/", {"format": "zip", "payloads": "none"}).content.decode()
    (tmp_path / "e.zip").write_bytes(day.pages.file(re.findall(r"exports/[0-9a-f-]{36}/", html)[0]))
    assert verify(tmp_path / "e.zip", key=key_of(day.space))[0] == 0


def test_only_an_owner_sets_retention_and_schedules_in_the_admin_site(space, outsider):
    owner, log = Pages(space), space.row.log_id
    retention = f"/admin/audit/log/{log}/change/", {"retention_days": 30, "legal_hold": "on", "reason": "Case 12"}
    fields = {"destination": "home", "every_minutes": 1440, "format": "ocsf", "payloads": "none", "enabled": "on"}
    schedule = "/admin/audit/schedule/add/", {"log": log, **fields}
    for other in (Pages(space.member("reviewer")), Pages(outsider)):
        other.post(*retention)
        other.post(*schedule)
    assert (space.get("audit/retention/")["retention_days"], space.all("audit/schedules/")) == (400, [])
    assert outsider.workspace not in owner.text(schedule[0])

    owner.post(*retention)
    owner.post(*schedule)
    made = Schedule.objects.get(log=log)
    owner.post(f"/admin/audit/schedule/{made.id}/change/", {**fields, "enabled": ""})
    assert space.get("audit/retention/") == {"retention_days": 30, "legal_hold": True}
    assert space.events(type="retention.changed")[0]["details"] == {"reason": "Case 12"}
    assert space.events(type="schedule.changed")[0]["data"]["after"]["enabled"] is False
    for model in ("log", "schedule", "export", "head", "event", "leaf", "tally"):
        assert outsider.workspace not in owner.text(f"/admin/audit/{model}/")
