"""Retention, erasure and legal holds."""

import json
from datetime import timedelta

from django.utils import timezone

from audit import integrity, privacy
from audit.models import Payload
from tests.support.audit import download, key_of, members, note, verify
from tests.support.workspace import refused
from workspaces.actors import Actor
from workspaces.models import Subject
from workspaces.services.members import remove_member


def kept(space):
    return str(list(Payload.objects.filter(event__log=space.row.log).values_list("details", "content")))


def expire(space, days):
    privacy.expire(space.row.log_id, timezone.now() + timedelta(days=days))


def leave(space, member):
    remove_member(
        Subject.objects.get(workspace=space.row, kind="user", person=member.person), actor=Actor.of(space.person)
    )


def test_reading_content_is_recorded_and_listing_does_not_show_it(space):
    tool = space.publish()
    call = space.agent_with(tool).call(tool, {"card": "4242"})
    listed = space.events(call=call["id"])
    assert ("card" in json.dumps(listed), space.events(type="payload.read")) == (False, [])
    assert space.get(f"audit/events/{listed[0]['id']}/")["content"] == {"card": "4242"}
    [read] = space.events(type="payload.read")
    assert (read["actor"], read["data"]["events"]) == (space.subject, [listed[0]["id"]])


def test_retention_removes_old_payloads_but_waits_for_open_calls(space, tmp_path, monkeypatch):
    tool = space.publish()
    done = (agent := space.agent_with(tool)).call(tool, {"name": "finished-secret"})
    open_call = (asker := space.agent_with(tool, "ask")).call(tool, {"name": "open-secret"})
    expire(space, 399)
    assert "finished-secret" in kept(space)
    expire(space, 401)
    assert "finished-secret" not in kept(space)
    assert agent.outcome(done)["status"] == "succeeded"
    assert space.events(type="payloads.expired")[0]["data"]["count"] > 2
    space.decide(open_call)
    assert asker.outcome(open_call)["result"] == {"name": "open-secret"}
    expire(space, 401)
    assert kept(space) == "[]"
    (tmp_path / "r.json").write_text(json.dumps(space.get(f"audit/receipts/{done['id']}/")))
    assert verify(tmp_path / "r.json", download(space, tmp_path / "e.zip", payloads="all"), key=key_of(space))[0] == 0


def test_erasure_removes_one_persons_data_everywhere_and_keeps_every_proof(space, tmp_path):
    tool, leaver = space.publish(), space.member("member")
    email = leaver.person.email
    space.grant(leaver, tool)
    leaver.call(tool, {"diagnosis": "private"})
    note(space, "another person's")
    before = download(space, tmp_path / "before.zip", payloads="all")
    assert all(text.encode() in members(before)["payloads.jsonl"] for text in ("diagnosis", email))
    leave(space, leaver)

    count = space.post("audit/erasures/", {"person": leaver.subject, "reason": "Asked to."})["erased"]

    [said] = space.events(type="payloads.erased")
    assert (said["data"]["person"], said["data"]["count"]) == (leaver.subject, count)
    assert [text in kept(space) for text in ("diagnosis", email, "another person")] == [False, False, True]
    earlier = space.all("audit/exports/")[0]["id"]
    (tmp_path / "again.zip").write_bytes(space.request("GET", f"audit/exports/{earlier}/file/").data)
    for path in (tmp_path / "again.zip", download(space, tmp_path / "after.zip", payloads="all")):
        assert not any(text.encode() in data for data in members(path).values() for text in ("diagnosis", email))
        assert verify(path, "--checkpoint", before, key=key_of(space))[0] == 0
    assert integrity.check(space.row.log_id) == ""


def test_erasure_waits_for_open_calls(space):
    tool, leaver = space.publish(), space.member("member")
    space.grant(leaver, tool, "ask")
    call = leaver.call(tool, {"diagnosis": "private"})
    with refused(409, "calls_open", call["id"]):
        space.post("audit/erasures/", {"person": leaver.subject})
    assert "diagnosis" in kept(space)


def test_a_legal_hold_stops_retention_and_erasure(space):
    leaver = space.member("member")
    leave(space, leaver)
    space.put("audit/retention/", {"legal_hold": True, "reason": "Case 12."})
    assert space.put("audit/retention/", {"retention_days": 30}) == {"retention_days": 30, "legal_hold": True}
    before = kept(space)
    expire(space, 31)
    with refused(409, "legal_hold"):
        space.post("audit/erasures/", {"person": leaver.subject})
    assert kept(space) == before
    space.put("audit/retention/", {"legal_hold": False})
    expire(space, 31)
    assert kept(space) == "[]"
    assert len(space.events(type="retention.changed")) == 3
