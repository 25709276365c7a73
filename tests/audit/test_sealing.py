"""Sealing, proofs, alarms, restores and keys."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest

from audit import anchors, conf, integrity, recording, sealing, signing
from audit.catalogue import log as events
from audit.models import Head
from audit.verify import merkle, notes
from foundation.database import borrowed
from tests.support.audit import connect, download, key_of, meddling, members, note, sealed_status, verify
from tests.support.workspace import eventually, refused
from toolcrib.stack import programs
from toolcrib.stack.configuration import ADMINISTRATOR, APPLICATION, lay_out


def checkpoint_of(space):
    return notes.Checkpoint.open(sealed_status(space)["checkpoint"], [notes.Key.parse(key_of(space))])


def test_the_stack_seals_events_and_keeps_the_checkpoint_outside_the_database(space):
    eventually(lambda: all(event["index"] is not None for event in space.events()))
    status = space.get("audit/status/")
    assert sorted(event["index"] for event in space.events()) == list(range(status["size"]))
    assert (status["lag_seconds"], status["alarm"]) == (0, None)
    eventually(lambda: anchors.kept(space.row.log_id) == status["checkpoint"])


def test_proofs_of_inclusion_and_consistency_hold(space):
    old = checkpoint_of(space)
    note(space, count=11)
    new = checkpoint_of(space)
    for event in space.events():
        reply = space.get(f"audit/events/{event['id']}/proof/")
        leaf, proof = merkle.leaf_hash(reply["line"].encode()), notes.decode_all(reply["proof"])
        assert merkle.is_included(leaf, event["index"], new.size, proof, new.root)
    proof = notes.decode_all(space.get(f"audit/consistency/?old={old.size}")["proof"])
    assert merkle.is_consistent(old.size, old.root, new.size, new.root, proof)
    with refused(400, saying="sealed events"):
        space.get(f"audit/consistency/?old={new.size + 1}")


def test_a_late_commit_is_sealed_and_holds_up_nobody(stack, space):
    late = recording.draft(events.LOG_CLEARED, actor="system") | {"log_id": space.row.log_id}
    with connect(stack, APPLICATION) as database, database.transaction():
        database.execute(recording._RECORD.sql, [orjson.dumps([late]).decode()])
        note(space, count=3)
        size = sealed_status(space)["size"]
    assert sealed_status(space)["size"] == size + 1
    assert space.get(f"audit/events/{late['event_id']}/")["index"] == size


def test_rival_sealers_and_writers_leave_one_dense_tree(space):
    @borrowed()
    def work(_):
        note(space, count=5)
        sealing.seal()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(16)))
    assert sealed_status(space)["size"] == len(space.events())
    assert integrity.check(space.row.log_id) == ""


@pytest.mark.parametrize(
    ("statement", "finding"),
    [
        ("UPDATE audit_event SET line = replace(line, 'user:', 'agent:') WHERE id = %s", "Event {} was changed"),
        ("UPDATE audit_event SET actor = 'system' WHERE id = %s", "Event {} was changed: the columns"),
        ("DELETE FROM audit_event WHERE id = %s", "Event {} was removed"),
        ("UPDATE audit_payload SET details = '{}' WHERE event_id = %s", "The payload of event {} was changed"),
        (
            "INSERT INTO audit_event (id, log_id, type, time, actor, line)"
            " SELECT gen_random_uuid(), log_id, type, time, actor, line FROM audit_event WHERE id = %s",
            "inserted or held back",
        ),
    ],
)
def test_a_change_in_the_database_raises_an_alarm_that_names_it(stack, space, statement, finding):
    index = sealed_status(space)["size"]
    target, *_ = note(space, count=4)
    sealing.seal()
    with meddling(stack) as execute:
        execute(statement, [target])
    assert finding.format(index) in integrity.check(space.row.log_id)
    status = sealed_status(space)
    assert finding.format(index) in status["alarm"]
    assert (status["halted"], status["lag_seconds"]) == (False, 0)
    assert len(space.events(type="log.alarm")) == 1


def test_the_stack_checks_on_request_and_an_export_names_the_changed_event(stack, space, tmp_path):
    [target] = note(space)
    index = sealed_status(space)["size"] - 1
    with meddling(stack) as execute:
        execute("UPDATE audit_event SET line = replace(line, 'user:', 'agent:') WHERE id = %s", [target])
    space.post("audit/check/")
    status, said = verify(download(space, tmp_path / "e.zip"), key=key_of(space))
    assert (status, f"Event {index} was edited" in said) == (1, True), said
    assert f"Event {index} was changed" in eventually(lambda: space.get("audit/status/")["alarm"])


def test_after_a_rollback_nothing_is_signed_and_other_logs_go_on(stack, space, outsider):
    sealing.seal()
    old = Head.objects.get(pk=space.row.log_id)
    lost = note(space, count=2)
    sealing.seal()
    integrity.anchor(old.log_id)
    with meddling(stack) as execute:
        execute("DELETE FROM audit_leaf WHERE event_id = ANY (%s)", [lost])
        execute("DELETE FROM audit_event WHERE id = ANY (%s)", [lost])
        values = [old.size, old.peaks, old.checkpoint, old.log_id]
        execute("UPDATE audit_head SET size = %s, peaks = %s, checkpoint = %s WHERE log_id = %s", values)
    note(space, count=5)
    note(outsider)
    status = sealed_status(space)
    assert (status["halted"], status["checkpoint"], "rolled back" in status["alarm"]) == (True, old.checkpoint, True)
    assert status["lag_seconds"] > outsider.get("audit/status/")["lag_seconds"] == 0
    with refused(409, "log_halted"):
        space.post("audit/exports/")
    Head.objects.filter(pk=old.log_id).update(halted=False, alarm="")
    assert sealed_status(space)["halted"]
    origin = integrity.resume(old.log_id, actor="operator", reason="A test.")
    assert checkpoint_of(space).origin == origin
    assert integrity.check(old.log_id) == ""


@pytest.fixture
def copy_of_database(stack, tmp_path):
    """Dumps and restores the database. Gives a function that runs `toolcrib audit` on the copy."""
    layout, name = lay_out(stack), f"copy_{os.urandom(4).hex()}"

    def make():
        dump = tmp_path / "dump"
        subprocess.run([programs.installed() / "pg_dump", "-Fc", "-Z0", "-f", dump, url("toolcrib")], check=True)
        subprocess.run([programs.installed() / "pg_restore", "-1", "-d", url(name), dump], check=True)
        return run

    def url(database, role=ADMINISTRATOR):
        return layout.database_url(role, database)

    def run(*arguments, **environment):
        if not (tmp_path / "kept").exists():
            shutil.copytree(conf.CHECKPOINT_STORE, tmp_path / "kept", ignore=shutil.ignore_patterns(".*"))
        environment |= {"DATABASE_URL": url(name, APPLICATION), "TOOLCRIB_CHECKPOINT_STORE": str(tmp_path / "kept")}
        command = [sys.executable, "-m", "toolcrib", "audit", *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    with connect(stack, ADMINISTRATOR) as database:
        database.execute(f"CREATE DATABASE {name}")
        yield make
        database.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_a_restored_log_goes_on_under_a_new_origin_and_keys_rotate(space, outsider, copy_of_database, tmp_path):
    (tmp_path / "backed-up").write_text(sealed_status(space)["checkpoint"])
    audit = copy_of_database()
    note(space, count=3)
    lost = sealed_status(space)
    for log in (space, outsider):
        integrity.anchor(log.row.log_id)
    status, said = audit("check", "--workspace", space.workspace)
    assert (status, "rolled back" in said) == (1, True), said
    assert "goes on as" in audit("resume", "--workspace", space.workspace, "--reason", "A disk failed.")[1]
    audit("export", tmp_path / "resumed.zip", "--workspace", space.workspace)
    assert verify(tmp_path / "resumed.zip", key=key_of(space))[0] == 0
    lines = map(orjson.loads, members(tmp_path / "resumed.zip")["events.jsonl"].splitlines())
    [cited] = [event["data"] for event in lines if event["type"] == "log.resumed"]
    assert (cited["previous_origin"], cited["checkpoint"]) == (lost["origin"], lost["checkpoint"])
    assert cited["origin"] != lost["origin"]

    # A checkpoint of the old origin holds as far as the backup went, and shows what was lost after it.
    (tmp_path / "lost").write_text(lost["checkpoint"])
    for kept, expected, finding in (("backed-up", 0, "extends your checkpoint"), ("lost", 1, "Fork")):
        status, said = verify(tmp_path / "resumed.zip", "--checkpoint", tmp_path / kept, key=key_of(space))
        assert (status, finding in said, "was restored" in said) == (expected, True, True), said

    # The other log lost nothing, so it goes on as it was; here with a new key beside the old.
    keys = ["A" * 43 + "=", *conf.SIGNING_KEYS]
    audit("export", tmp_path / "rotated.zip", "--workspace", outsider.workspace, TOOLCRIB_SIGNING_KEYS=",".join(keys))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(conf, "SIGNING_KEYS", keys)
        new, old = signing.keys_of(outsider.row.log_id)
    (tmp_path / "before").write_text(outsider.get("audit/status/")["checkpoint"])
    assert verify(tmp_path / "rotated.zip", key=new)[0] == 0
    assert verify(tmp_path / "rotated.zip", "--checkpoint", tmp_path / "before", key=old)[0] == 0
    assert str(new).encode() in members(tmp_path / "rotated.zip")["events.jsonl"]

    # A lost key is replaced in one step, on the word of the kept checkpoint.
    audit("export", tmp_path / "replaced.zip", "--workspace", space.workspace, TOOLCRIB_SIGNING_KEYS=keys[0])
    replaced = notes.Key(signing.name_of(space.row.log_id), new.public)
    assert verify(tmp_path / "replaced.zip", key=replaced)[0] == 0
    assert "Wrong key" in verify(tmp_path / "replaced.zip", key=key_of(space))[1]


def test_only_reviewers_read_the_log_and_only_owners_configure_it(space, outsider):
    reviewer, event = space.member("reviewer"), space.events()[0]["id"]
    export = reviewer.post("audit/exports/")["id"]
    member, agent = space.member("member"), space.agent()
    for route in ("events/", "key/", "status/", "exports/", f"exports/{export}/file/", f"events/{event}/proof/"):
        for stranger, status in ((member, 403), (agent, 403), (space.using(outsider.token), 404)):
            with refused(status):
                stranger.get("audit/" + route)
    for route in (f"exports/{export}/file/", f"events/{event}/"):
        with refused(404):
            outsider.get("audit/" + route)
    with refused(403):
        reviewer.put("audit/retention/", {"retention_days": 1})
    with refused(403):
        reviewer.post("audit/schedules/", {"destination": "home"})
    with refused(403):
        reviewer.post("audit/erasures/", {"person": member.subject})
