"""Scheduled exports, their destinations, and the other formats."""

import asyncio
import csv
import io
import json
import os
import subprocess
from pathlib import Path

import boto3
import jsonschema_rs
import platformdirs
import pytest
import rattler
import urllib3
from botocore.exceptions import ClientError
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

from audit import anchors, conf, integrity, recording, sealing, stores
from audit.catalogue import all_types
from audit.exports import entries, schedules
from audit.exports.ocsf import to_ocsf
from audit.models import Schedule
from audit.spreadsheets import as_csv
from tests.support.audit import download, key_of, members, note, reader_of, verify
from tests.support.workspace import eventually, refused
from toolcrib.stack.background import free_port


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """The address of a bucket on a real S3-compatible server, which is installed from conda-forge once."""
    prefix = platformdirs.user_cache_path("toolcrib") / "test-minio"
    if not (prefix / "bin/minio").exists():
        records = asyncio.run(
            rattler.solve(["conda-forge"], ["minio-server"], virtual_packages=rattler.VirtualPackage.detect())
        )
        asyncio.run(rattler.install(records, target_prefix=prefix, show_progress=False))
    address, folder = f"127.0.0.1:{free_port()}", tmp_path_factory.mktemp("minio")
    options = {"ROOT_USER": "tester", "ROOT_PASSWORD": "a/secret+key", "UPDATE": "off", "BROWSER": "off"}
    environment = {f"MINIO_{name}": value for name, value in options.items()} | {"HOME": str(folder)}
    command = [prefix / "bin/minio", "server", "--quiet", "--address", address, folder / "data"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            ready = f"http://{address}/minio/health/cluster"
            urllib3.request(
                "GET",
                ready,
                retries=urllib3.Retry(
                    300, backoff_factor=0.05, backoff_max=0.1, status_forcelist=[503], respect_retry_after_header=False
                ),
            )
            keys = {"aws_access_key_id": "tester", "aws_secret_access_key": options["ROOT_PASSWORD"]}
            boto3.client("s3", endpoint_url=f"http://{address}", region_name="us-east-1", **keys).create_bucket(
                Bucket="audit"
            )
            yield f"s3://tester:a%2Fsecret%2Bkey@audit/some/prefix?endpoint=http://{address}&region=us-east-1"
        finally:
            server.kill()


class Series:
    """A schedule that only this process runs: it is switched off in the database, so the stack leaves it alone."""

    def __init__(self, space, monkeypatch, place, **fields):
        monkeypatch.setitem(conf.DESTINATIONS, "test", str(place))
        self.row = schedules.create_schedule(reader_of(space), destination="test", enabled=False, **fields)
        self.store = stores.store_at(str(place))

    def deliver(self):
        sealing.seal()
        schedules.deliver(Schedule.objects.get(pk=self.row.pk))
        self.row.refresh_from_db()

    def fetch(self, folder):
        names = [name for export in self.row.exports.order_by("sequence") for name in export.files]
        for name in names:
            with self.store.open(name) as file:
                (folder / Path(name).name).write_bytes(file.read())
        return [folder / Path(name).name for name in names]


def test_the_stack_delivers_a_schedule_to_a_folder(stack, space):
    sealing.seal()
    made = space.post("audit/schedules/", {"destination": "home", "format": "csv"})
    folder = stack.path / "exports" / made["folder"]
    eventually(lambda: space.events(type="export.delivered"))
    assert sorted(path.suffix for path in folder.iterdir()) == [".csv", ".zip"]
    assert "payloads.jsonl" not in members(next(folder.glob("*.zip")))
    assert verify(folder, key=key_of(space))[0] == 0
    assert space.get(f"audit/schedules/{made['id']}/")["due_at"].endswith(":00:00Z")
    with refused(400, saying="only these: home"):
        space.post("audit/schedules/", {"destination": "/etc"})
    with refused(400, saying="every_minutes"):
        space.post("audit/schedules/", {"destination": "home", "every_minutes": 0})


@pytest.mark.parametrize("kind", ["folder", "bucket"])
def test_a_series_is_chained_with_no_gap_even_when_empty(space, monkeypatch, tmp_path, request, kind):
    place = request.getfixturevalue("bucket") if kind == "bucket" else tmp_path / "out"
    series = Series(space, monkeypatch, place, payloads="details")
    series.deliver()
    note(space, count=7)
    series.deliver()
    with monkeypatch.context() as patch:
        patch.setattr(schedules, "MAX_EVENTS", 0)
        series.deliver()
    series.deliver()
    paths, key = series.fetch(tmp_path), key_of(space)
    assert members(paths[2])["events.jsonl"] == b""
    assert [verify(path, key=key)[0] for path in paths] == [0] * 4
    assert "in 4 exports" in verify(*reversed(paths), key=key)[1]
    whole = members(download(space, tmp_path / "whole.zip"))["events.jsonl"]
    assert whole.startswith(b"".join(members(path)["events.jsonl"] for path in paths))
    status, said = verify(*paths[:2], paths[3], key=key)
    assert (status, "Export number 3 is missing" in said) == (1, True)


def test_a_failure_is_shown_and_retried_and_a_crash_repeats_nothing(space, monkeypatch, tmp_path):
    (blocked := tmp_path / "out").write_text("A file is in the folder's way.")
    series = Series(space, monkeypatch, blocked)
    series.deliver()
    series.deliver()
    shown = space.get(f"audit/schedules/{series.row.id}/")
    assert (shown["failures"], "NotADirectory" in shown["error"]) == (2, True)
    assert len(space.events(type="export.failed")) == 1
    blocked.unlink()

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(recording, "record", lambda *args, **kwargs: (_ for _ in ()).throw(KeyboardInterrupt))
        series.deliver()
    [written] = (blocked / series.row.folder).iterdir()
    identity, content = written.stat().st_ino, written.read_bytes()
    written.write_bytes(b"someone else's")
    series.deliver()
    assert ("Nothing is overwritten" in series.row.error, written.read_bytes()) == (True, b"someone else's")
    written.write_bytes(content)
    note(space)
    series.deliver()
    series.deliver()
    assert (series.row.failures, written.stat().st_ino) == (0, identity)
    assert "in 2 exports" in verify(written.parent, key=key_of(space))[1]


@pytest.mark.parametrize("size", [10, 11 * 2**20])
def test_a_bucket_never_overwrites(bucket, monkeypatch, size):
    monkeypatch.setattr(stores, "PART_BYTES", 5 * 2**20)
    store, data = stores.store_at(bucket), os.urandom(size)
    store.put(f"files/{size}", io.BytesIO(data))
    with pytest.raises(ClientError, match="PreconditionFailed"):
        store.put(f"files/{size}", io.BytesIO(bytes(size)))
    assert store.open(f"files/{size}").read() == data


def test_checkpoints_can_be_kept_in_a_bucket(space, bucket, monkeypatch):
    sealing.seal()
    monkeypatch.setattr(conf, "CHECKPOINT_STORE", bucket)
    assert integrity.check(space.row.log_id) == ""
    assert anchors.logs() == {space.row.log_id}
    assert anchors.kept(space.row.log_id) == space.get("audit/status/")["checkpoint"]


def test_large_payloads_are_read_a_few_at_a_time_and_none_is_lost(space, monkeypatch, tmp_path):
    monkeypatch.setattr(entries, "_BYTES", 3000)
    note(space, "x" * 1000, count=30)
    series = Series(space, monkeypatch, tmp_path / "out", payloads="all")
    series.deliver()
    [path] = series.fetch(tmp_path)
    assert members(path)["payloads.jsonl"].count(b"x" * 1000) == 30
    assert verify(path, key=key_of(space))[0] == 0
    assert max(map(len, entries.batches(series.row.exports.get(), lines=False, payloads="all"))) < 10


def test_every_type_of_event_is_valid_ocsf(space, tmp_path):
    tool = space.publish()
    call = (agent := space.agent_with(tool, "ask")).call(tool, {"n": 10**20})
    space.decide(call)
    agent.outcome(call)
    lines = download(space, tmp_path / "e.jsonl", format="ocsf", payloads="all").read_bytes().splitlines()
    real = list(map(json.loads, lines))
    assert [event["metadata"]["sequence"] for event in real] == list(range(len(real)))
    assert {"n": 10**20} in [event["unmapped"].get("content") for event in real]
    assert 8 in [event.get("disposition_id") for event in real]
    drafts = [
        recording.draft(kind, actor="system", data=dict.fromkeys(kind.data, "x")) for kind in all_types().values()
    ]
    schemas, validators = OcsfJsonSchemaEmbedded(get_ocsf_schema(version="1.8.0")), {}
    for event in real + [to_ocsf(json.loads(row["event_line"]), 0, "origin", {}) for row in drafts]:
        kind, profiles = key = event["class_uid"], tuple(event["metadata"].get("profiles", ()))
        if key not in validators:
            schema = schemas.get_class_schema(schemas.lookup_class_name_from_uid(kind), list(profiles))
            validators[key] = jsonschema_rs.validator_for(schema)
        validators[key].validate(event)
    assert {kind for kind, _ in validators} >= {6003, 3004, 3005}


def test_csv_has_every_event_and_no_formula(space, tmp_path):
    note(space, 'Zoë, "said"\n')
    text = download(space, tmp_path / "e.csv", format="csv").read_text("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["id"] for row in rows] == [event["id"] for event in space.events()][: len(rows)]
    assert json.loads(rows[-2]["details"]) == {"reason": 'Zoë, "said"\n 0'}
    hostile = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "  =1", "＝1"]
    [cells] = csv.reader(io.StringIO(b"".join(as_csv([[*hostile, -1, "a=b"]])).decode("utf-8-sig")))
    assert cells == [*(f"'{cell}" for cell in hostile), "-1", "a=b"]


def test_switching_a_schedule_on_counts_against_the_limit(space, monkeypatch):
    monkeypatch.setattr(schedules, "MAX_SCHEDULES", 1)
    manager = reader_of(space)
    off, on = (schedules.create_schedule(manager, destination="home", enabled=it) for it in (False, True))
    with refused(409, saying="Switch one off"):
        schedules.change_schedule(manager, off.id, enabled=True)
    schedules.change_schedule(manager, on.id, every_minutes=5)
    schedules.change_schedule(manager, on.id, enabled=False)
