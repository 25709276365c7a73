"""Usage, the audit log, and what pages show of large things."""

import re
import zipfile
from html import unescape

from django.db import transaction

from audit import recording, sealing
from audit.catalogue import calls as call_events
from audit.catalogue import jobs as job_events
from audit.exports import schedules
from audit.models import Schedule
from audit.verify import archive
from registry import bundles
from registry.models import Package
from runtime.calls.models import Call
from tests.production.limits.rows import copy
from tests.production.limits.trials import MIB, Boundary, boundaries, counting, named, sending, tries
from tests.support.audit import download, key_of, members, note, reader_of, sealed_status, verify
from tests.support.processes import toolcrib
from tests.support.visitor import text_of, visitor
from tests.support.workspace import eventually, package_body, refused
from toolcrib.operation import totals
from toolcrib.pages import usage
from toolcrib.pages.base import Visit
from toolcrib.pages.schema_form import ArgumentsForm
from workspaces.models import Subject, Turn

TOOL = "pkg:demo:run"


def more_schedules(space):
    return lambda _: space.post("audit/schedules/", {"destination": "home"})


def switching_schedules_on(space):
    made = [space.post("audit/schedules/", {"destination": "home", "enabled": False}) for _ in range(30)]
    return lambda number: space.send("PATCH", f"audit/schedules/{made[number]['id']}/", {"enabled": True})


def scheduling(space, minutes):
    return sending(space, "audit/schedules/", {"destination": "home", "every_minutes": minutes, "enabled": False})


def retaining(space, days):
    return sending(space, "audit/retention/", {"retention_days": days}, "PUT")


def a_call(space):
    return Call.objects.get(pk=space.agent_with(space.publish()).call(TOOL)["id"])


def in_groups(space, count):
    copy(a_call(space), count - 1, created_at="t.created_at - n * interval '1 hour'")
    return lambda: space.get("usage/?group_by=tool&interval=hour")


@boundaries(
    Boundary("Schedules switched on, in a workspace", counting(more_schedules), far=None),
    Boundary("Schedules switched on, in a workspace", counting(switching_schedules_on), far=None),
    Boundary("A schedule's period", scheduling, figure=1, unit=60),
    Boundary("Retention", retaining, figure=1, unit=86_400),
    Boundary("Groups in an answer of `GET usage/`", in_groups, far=3),
)
def test_boundary(stack, boundary):
    boundary.check()


@tries("Events in one scheduled file")
def test_a_backlog_goes_out_as_several_files(space, monkeypatch, limit):
    assert limit == schedules.MAX_EVENTS
    monkeypatch.setattr(schedules, "MAX_EVENTS", 10)
    note(space, count=25)
    schedule = schedules.create_schedule(reader_of(space), destination="home", enabled=False)
    sealing.seal()
    for _ in range(2):
        schedules.deliver(Schedule.objects.get(pk=schedule.pk))
    assert list(schedule.exports.order_by("sequence").values_list("start", "end"))[:2] == [(0, 10), (10, 20)]


@tries("A line of an export, or a receipt, for `verify`")
def test_verify_reads_no_endless_line(space, tmp_path, limit):
    key, parts = key_of(space), members(download(space, path := tmp_path / "export.zip"))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as forged:
        for name, data in parts.items():
            with forged.open(name, "w") as member:
                member.writelines([bytes(MIB)] * (10 * limit // MIB) if name == archive.EVENTS else [data])
    status, said = verify(path, key=key)
    assert (status, str(limit) in said) == (1, True), said
    with (receipt := tmp_path / "receipt.json").open("wb") as file:
        file.truncate(limit + 1)
    status, said = verify(receipt, key=key)
    assert (status, str(limit) in said) == (2, True)


@tries("Events of one log that a scrape of `/metrics` counts")
def test_a_scrape_counts_a_backlog_in_parts(space, monkeypatch, limit):
    assert limit == totals.MOST_AT_ONCE
    monkeypatch.setattr(totals, "MOST_AT_ONCE", 10)
    note(space, count=15)
    sizes, counted = {str(space.row.log_id): sealed_status(space)["size"]}, totals.Totals({})
    assert [counted.add(sizes) or counted.events.total() for _ in range(2)] == [10, *sizes.values()]


@tries("Workers under `toolcrib up`")
def test_too_many_workers_start_nothing(tmp_path, limit):
    assert str(limit) in toolcrib("up", "--home", tmp_path, "--workers", limit + 1, status=2).stderr
    assert not any(tmp_path.iterdir())


def page(space, path, **query):
    response = visitor(space).get(path if path.startswith("/") else f"/w/{space.workspace}/{path}", query)
    assert response.status_code == 200
    return text_of(response)


@tries("One value or file on a page")
def test_a_large_value_is_cut(space, limit):
    agent = space.agent_with(space.publish(), "ask")
    for size, is_cut in ((limit - 100, False), (20 * limit, True)):
        path = f"approvals/{agent.call(TOOL, {'a': 'x' * size})['approval_id']}/"
        shown = page(space, path)
        assert ("too long to show in full" in shown) == is_cut and len(shown) < 1.5 * limit
        assert page(space, path + "arguments/").count("x") == size


@tries("Fields in the Explorer's form", "fields depth")
def test_a_large_form_is_typed_as_json(stack, fields, depth):
    def form(count, levels=1):
        schema = {"type": "object", "properties": {name: {"type": "string"} for name in named(count)}}
        for _ in range(levels - 1):
            schema = {"type": "object", "properties": {"inner": schema}}
        return ArgumentsForm(None, schema).fields

    assert [len(form(count)) for count in (fields, fields + 1, 10 * fields)] == [fields, 1, 1]
    assert [len(form(2, levels)) for levels in (depth, depth + 1, 10 * depth)] == [2, 1, 1]


@tries("Editing in the admin site", "count size")
def test_the_editor_offers_some_files_and_keeps_the_rest(space, count, size):
    files = {"a-large": "x" * size, "a-larger": "x" * (size + 1)} | dict.fromkeys(named(10 * count, "b"), "text")
    space.post("packages/", package_body() | {"files": files})
    path, client = f"/admin/registry/package/{Package.objects.get(workspace=space.row).id}/edit-source/", visitor(space)
    html = unescape(client.get(path).content.decode())
    offered = dict(re.findall(r'<textarea name="(file:[^"]+)"[^>]*>\n?(.*?)</textarea>', html, re.DOTALL))
    assert len(offered) == count and "file:a-large" in offered and "file:a-larger" not in offered
    [digest] = re.findall(r'name="replaces" value="([^"]+)"', html)
    assert client.post(path, offered | {"replaces": digest, "file:a-large": "less"}).status_code == 302
    kept = bundles.content_of(Package.objects.get(workspace=space.row).draft).files
    assert {name: kept[name].decode() for name in files} == files | {"a-large": "less"}


@tries("The period of the usage page")
def test_the_usage_page_looks_back_no_further(space, limit):
    days = limit // 86_400
    assert max(map(int, re.findall(r">(\d+) days<", page(space, "usage/")))) == days
    statuses = [
        visitor(space).get(f"/w/{space.workspace}/usage/?days={asked}").status_code for asked in (days, days + 1)
    ]
    assert statuses == [200, 400]


@tries("Groups on the usage page")
def test_the_usage_page_lists_the_largest_groups(space, limit):
    call = a_call(space)
    copy(call.subject, 10 * limit, name="'copied agent ' || n")
    for agent in Subject.objects.filter(workspace=space.row, name__startswith="copied"):
        copy(call, 1, agent_id=f"'{agent.id}'")
    assert len(set(re.findall(r"copied agent \d+", page(space, "usage/")))) in (limit - 1, limit)


@tries("Turns on the usage page")
def test_the_usage_page_counts_the_latest_turns(space, limit):
    agent = space.agent_with(space.publish())
    session = space.post("sessions/", {"agent": agent.subject})
    turn = Turn.objects.get(pk=space.post(f"sessions/{session['id']}/turns/")["id"])
    call = Call.objects.get(pk=space.using(session["token"]).call(TOOL)["id"])
    copy(turn, 10 * limit, closed_at="now()")
    for each in Turn.objects.filter(workspace=space.row):
        copy(call, 1, turn_id=f"'{each.id}'", created_at="now()")
    assert usage.breakdown(Visit(None, space.person, space.row), usage.Query(by="turn"))["totals"]["calls"] == limit


@tries("Events that one page of a text search looks through")
def test_a_search_goes_on_past_its_window(space, limit):
    [needle] = note(space, "needle")
    note(space, "hay", limit + 1)
    first = page(space, "review/", text="needle")
    assert str(needle) not in first and "Search older events" in first
    [older] = re.findall(r'href="\?[^"]*before=([\w-]+)', first)
    assert str(needle) in page(space, "review/", text="needle", before=older)


@tries("Rows of a report on a page", "shown printed")
def test_a_long_report_comes_in_pages(space, shown, printed):
    agent = space.agent("stranger")
    with refused(403):
        agent.call(space.publish())
    [seen] = space.events(type="call.denied")
    with transaction.atomic():
        for _ in range(printed):
            recording.record(space.row.log_id, call_events.CALL_DENIED, actor=agent.subject, data=seen["data"])
    eventually(lambda: sealed_status(space)["size"] > printed)
    path = "review/reports/refusals/"
    assert [page(space, path, **query).count("<tr") - 1 for query in ({}, {"all": 1})] == [shown, printed]
    assert b"".join(visitor(space).get(f"/w/{space.workspace}/{path}?csv")).count(TOOL.encode()) == printed + 1


@tries("Events shown in a call's story")
def test_a_long_story_leaves_out_its_middle(space, limit):
    call = a_call(space)
    with transaction.atomic():
        for _ in range(10 * limit):
            recording.record(
                space.row.log_id, job_events.JOB_POLLED, actor="system", call=call.id, data={"action": "poll"}
            )
    eventually(lambda: sealed_status(space)["size"] > 10 * limit)
    assert page(space, f"review/calls/{call.id}/").partition("review-steps")[2].count("<li class=") == limit
    assert len(space.get(f"audit/receipts/{call.id}/")["events"]) > 10 * limit
