"""`toolcrib verify` on real exports and receipts, whole and tampered with."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit import signing
from audit.verify import merkle, notes
from tests.support.audit import download, key_of, members, note, sealed_status, verify
from tests.support.upstream import Upstream
from tests.support.workspace import Space, eventually, posting_to, refused


@dataclass
class Evidence:
    space: Space
    key: str
    call: dict
    early: Path
    export: Path
    receipt: dict


@pytest.fixture(scope="module")
def evidence(stack, tmp_path_factory):
    space, folder = Space.create(), tmp_path_factory.mktemp("evidence")
    (folder / "early").write_text(sealed_status(space)["checkpoint"])
    with Upstream() as upstream:
        tool = space.publish(posting_to(upstream), network={"hosts": [upstream.url.removeprefix("http://")]})
        agent = space.agent_with(tool, "ask")
        call = agent.call(tool, {"amount": 10**20, "to": "Zoë\u2028\n"})
        space.decide(call, reason="Agreed.")
        call = agent.outcome(call)
    note(space, count=1500)  # More than one of the verifier's blocks.
    made = space.post("audit/exports/")
    eventually(lambda: space.get(f"audit/exports/{made['id']}/")["status"] == "ready")
    (folder / "export.zip").write_bytes(space.request("GET", f"audit/exports/{made['id']}/file/").data)
    receipt = space.get(f"audit/receipts/{call['id']}/")
    return Evidence(space, key_of(space), call, folder / "early", folder / "export.zip", receipt)


def repacked(path, files):
    with ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def test_an_export_verifies_with_no_settings_and_no_django(evidence):
    program = "import sys; sys.modules['django'] = None; from toolcrib.cli import main; main()"
    command = [sys.executable, "-c", program, "verify", evidence.export, "--key", evidence.key]
    done = subprocess.run(command, env={}, capture_output=True, text=True)
    assert (done.returncode, done.stdout.startswith("Intact: events 0 to")) == (0, True), done.stderr


def test_an_export_is_what_the_format_says(evidence):
    files, tree = members(evidence.export), merkle.Tree()
    tree.extend(map(merkle.leaf_hash, files["events.jsonl"].splitlines()))
    assert files["checkpoint"].decode().split("\n")[1:3] == [str(tree.size), notes.encode(tree.root())]
    assert b"export.requested" in files["events.jsonl"]
    assert b"Agreed." in files["payloads.jsonl"]
    assert not any(b"amount" in data for data in files.values())


def swap(lines, a, b):
    lines[a], lines[b] = lines[b], lines[a]


@pytest.mark.parametrize(
    ("name", "change", "finding"),
    [
        ("events.jsonl", lambda x: x.__setitem__(1400, x[1400].replace(b"user", b"uzer")), "1401: Event 1400 was edit"),
        ("events.jsonl", lambda x: x.pop(5), "line 6: Event 5 was removed"),
        ("events.jsonl", lambda x: x.insert(5, b"{}\n"), "line 6: This line was inserted before event 5"),
        ("events.jsonl", lambda x: x.insert(5, x[4]), "line 6: This line was inserted"),
        ("events.jsonl", lambda x: x.append(b"{}\n"), "inserted after the last event"),
        ("events.jsonl", lambda x: swap(x, 7, 1300), "line 8: The events were reordered"),
        ("events.jsonl", lambda x: x.__delitem__(slice(1000, None)), "The tail was cut. Events 1000 to"),
        ("events.jsonl", lambda x: x.clear(), "The tail was cut. Events 0 to"),
        ("payloads.jsonl", lambda x: x.__setitem__(99, x[99].replace(b"note", b"nope")), "The details of event"),
        ("payloads.jsonl", lambda x: x.pop(3), "payloads.jsonl does not have the digest"),
        ("payloads.jsonl", lambda x: x.insert(3, b"[]\n"), "line 4: This is not a payload"),
        ("fingerprints", lambda x: x.pop(0), "fingerprints does not have the digest"),
        ("manifest.json", lambda x: x.insert(1, b" "), "manifest.json was changed"),
        ("checkpoint", lambda x: x.__setitem__(1, b"3\n"), "checkpoint was changed"),
        ("extra.txt", lambda x: x.append(b"x"), "'extra.txt' was added"),
    ],
)
def test_the_first_bad_place_is_named(evidence, tmp_path, name, change, finding):
    files = members(evidence.export)
    lines = files.get(name, b"").splitlines(keepends=True)
    change(lines)
    status, said = verify(repacked(tmp_path / "e.zip", files | {name: b"".join(lines)}), key=evidence.key)
    assert (status, finding in said) == (1, True), said


@given(st.data())
def test_no_changed_byte_of_any_file_passes(evidence, data):
    files = members(evidence.export)
    name = data.draw(st.sampled_from(sorted(files)))
    changed = bytearray(files[name])
    changed[data.draw(st.integers(0, len(changed) - 1))] ^= data.draw(st.sampled_from([4, 16, 128]))
    path = repacked(evidence.export.with_name("changed.zip"), files | {name: bytes(changed)})
    assert verify(path, key=evidence.key)[0] == 1


def test_a_cut_file_and_a_wrong_key_fail(evidence, outsider, tmp_path):
    (tmp_path / "cut.zip").write_bytes(evidence.export.read_bytes()[:-300])
    assert "damaged or cut short" in verify(tmp_path / "cut.zip", key=evidence.key)[1]
    status, said = verify(evidence.export, key=key_of(outsider))
    assert (status, "Wrong key" in said) == (1, True)
    status, said = verify(evidence.export, key=evidence.key[:-4] + "AAAA")
    assert (status, "copied wrongly" in said) == (2, True)


def test_a_kept_checkpoint_shows_a_fork_or_a_rollback(evidence, tmp_path):
    early = notes.Checkpoint.read(evidence.early.read_text())
    assert "extends your checkpoint" in verify(evidence.export, "--checkpoint", evidence.early, key=evidence.key)[1]
    for size, finding in ((early.size, "Fork"), (10**6, "rolled back")):
        other = notes.Checkpoint(early.origin, size, bytes(32))
        (tmp_path / "kept").write_text(signing.sign(evidence.space.row.log_id, other.text()))
        status, said = verify(evidence.export, "--checkpoint", tmp_path / "kept", key=evidence.key)
        assert (status, finding in said) == (1, True), said


def test_a_checkpoint_of_another_log_is_not_taken_for_one_from_before_a_restore(evidence, outsider, tmp_path):
    log, early = outsider.row.log_id, notes.Checkpoint.read(evidence.early.read_text())
    other = notes.Checkpoint(signing.name_of(log), early.size, early.root)
    (tmp_path / "kept").write_text(signing.sign(log, other.text()))
    keys = f"{evidence.key} {key_of(outsider)}"
    status, said = verify(evidence.export, "--checkpoint", tmp_path / "kept", key=keys)
    assert (status, "another log" in said) == (1, True), said


def test_keys_and_checkpoints_are_read_as_people_save_them(evidence, tmp_path):
    (tmp_path / "key").write_text(f"# Ours\n\n {evidence.key} \n", "utf-8-sig", newline="\r\n")
    (tmp_path / "key.json").write_text(json.dumps(evidence.space.get("audit/key/")))
    (tmp_path / "kept").write_text(f"\n{evidence.early.read_text().rstrip()} ", "utf-8-sig", newline="\r\n")
    for key in ("key", "key.json"):
        assert verify(evidence.export, "--checkpoint", tmp_path / "kept", key=tmp_path / key)[0] == 0


def test_part_of_a_log_verifies_alone_and_a_gap_is_named(evidence, tmp_path):
    space, times = evidence.space, [event["time"] for event in evidence.space.get("audit/events/")["results"]]
    first = download(space, tmp_path / "first.zip", until=times[20])
    second = download(space, tmp_path / "second.zip", since=times[20], until=times[33])
    third = download(space, tmp_path / "third.zip", start=33)
    assert "Intact: events 20 to 32" in verify(second, key=evidence.key)[1]
    assert verify(third, first, second, key=evidence.key)[0] == 0
    status, said = verify(first, third, key=evidence.key)
    assert (status, "missing between first.zip and third.zip: events 20 to 32" in said) == (1, True), said


def test_a_receipt_links_code_grant_approver_arguments_requests_and_outcome(evidence, tmp_path):
    receipt, space, path = evidence.receipt, evidence.space, tmp_path / "receipt.json"
    summary, entries = receipt["summary"], {json.loads(entry["line"])["type"]: entry for entry in receipt["events"]}
    assert (summary["digest"], summary["status"]) == (evidence.call["digest"], "succeeded")
    assert summary["grant"] in entries["grant.created"]["line"]
    assert summary["digest"] in entries["package.published"]["line"]
    assert [decision["by"] for decision in summary["decisions"]] == [space.subject]
    assert [request["method"] for request in summary["requests"]] == ["POST"]
    assert json.loads(entries["call.requested"]["content"])["amount"] == 10**20
    assert space.events(type="payload.read")[0]["data"]["about"] == evidence.call["id"]
    path.write_text(json.dumps(receipt, indent=4, sort_keys=True), "utf-8-sig")
    assert "Outcome: succeeded" in verify(path, key=evidence.key)[1]

    status, said = verify(path, "--checkpoint", evidence.early, key=evidence.key)
    assert status == 2
    route = next(word for word in said.split() if word.startswith("audit/consistency/"))
    (tmp_path / "proof").write_text(json.dumps(space.get(route)))
    assert verify(path, "--checkpoint", evidence.early, "--proof", tmp_path / "proof", key=evidence.key)[0] == 0
    assert "amount" not in json.dumps(space.get(f"audit/receipts/{evidence.call['id']}/?content=false"))


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda r: r["summary"].update(status="failed"), "The summary"),
        (lambda r: r["events"][2].update(content="{}"), "The content of event"),
        (lambda r: r["events"][2].update(line=r["events"][2]["line"].replace("ask", "allow")), "is not in the log"),
        (lambda r: r["events"].pop(0), "changed after it was signed"),
        (lambda r: r.pop("signature"), "malformed"),
    ],
)
def test_a_changed_receipt_fails(evidence, tmp_path, change, finding):
    receipt = json.loads(json.dumps(evidence.receipt))
    change(receipt)
    (tmp_path / "r.json").write_text(json.dumps(receipt))
    status, said = verify(tmp_path / "r.json", key=evidence.key)
    assert (status, finding in said) == (1, True), said


def test_another_workspace_gets_no_receipt(evidence, outsider):
    with refused(404):
        outsider.get(f"audit/receipts/{evidence.call['id']}/")
