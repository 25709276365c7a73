"""Backing up a running deployment, and restoring it into an empty home."""

import json
import shutil
import stat
import tarfile

from tests.support.processes import LOOPBACK, toolcrib
from tests.support.workspace import Space, eventually, refused
from toolcrib.home import Home
from toolcrib.stack import background

SIGNED = """const reply = await fetch("%s/", { headers: { authorization: await gateway.secrets.get("key") } });
    return reply.status;"""


def test_a_restored_deployment_has_its_secrets_and_a_log_that_verifies(tmp_path, upstream):
    old, new, file = Home(tmp_path / "old"), Home(tmp_path / "new"), tmp_path / "backup.tar"
    port = background.free_port()
    with background.running(old, port, LOOPBACK, "--workers", "1"):
        owner = Space.at(old)
        tool = owner.publish(SIGNED % upstream.url, auth={"secrets": [{"name": "key"}]})
        owner.put("packages/demo/secrets/key/", {"value": "the shop's key"})
        agent, asker = owner.agent_with(tool), owner.agent_with(tool, "ask")
        waiting, key = asker.call(tool), owner.get("audit/key/")["key"]
        toolcrib("audit", "--home", old.path, "export", tmp_path / "before.zip", "--workspace", "default")
        toolcrib("backup", file, "--home", old.path)
        assert "nothing is overwritten" in toolcrib("backup", file, "--home", old.path, status=1).stderr
        owner.decide(waiting)
        assert asker.outcome(waiting)["status"] == "succeeded"
        kept = _checkpoints(old)
        eventually(lambda: owner.get("audit/status/")["lag_seconds"] == 0 and _checkpoints(old) != kept)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "nothing is overwritten" in toolcrib("restore", file, "--home", old.path, status=1).stderr
    (tmp_path / "cut").write_bytes(file.read_bytes()[:20_000])
    assert "cut short" in toolcrib("restore", tmp_path / "cut", "--home", new.path, status=1).stderr

    toolcrib("restore", file, "--home", new.path)
    shutil.copytree(old.path / "checkpoints", new.path / "checkpoints")
    with background.running(new, port, LOOPBACK, "--workers", "1"):
        assert "default goes on as" in toolcrib("audit", "--home", new.path, "resume", "--reason", "A test").stdout
        assert asker.outcome(waiting)["status"] == "outcome_unknown"
        with refused(409):
            owner.decide(waiting)
        assert agent.call(tool, {"again": True})["result"] == 200
        assert [request.headers["authorization"] for request in upstream.received] == ["the shop's key"] * 2
        export = owner.post("audit/exports/")["id"]
        eventually(lambda: owner.get(f"audit/exports/{export}/")["status"] == "ready")
        (tmp_path / "log.zip").write_bytes(owner.request("GET", f"audit/exports/{export}/file/").data)
        verified = toolcrib("verify", tmp_path / "log.zip", "--key", key, "--checkpoint", tmp_path / "before.zip")
        assert "was restored" in verified.stdout
        assert "problem" not in toolcrib("doctor", "--home", new.path).stdout

        password = json.loads(new.credentials.read_text())["password"]
        toolcrib("credentials", "--password", "--home", new.path)
        assert json.loads(new.credentials.read_text())["password"] != password
        assert "operator" in [event["actor"] for event in Space.at(new).events(type="account.changed")]
        with refused(401):
            owner.get("tools/")


def test_a_failed_restore_blocks_a_start_and_can_be_repeated_into_the_operators_database(space, servers, tmp_path):
    good, bad, home = tmp_path / "good.tar", tmp_path / "bad.tar", tmp_path / "home"
    toolcrib("backup", good)
    with tarfile.open(good) as source, tarfile.open(bad, "w") as damaged:
        for entry in source:
            entry.size //= 2 if entry.name == "database.dump" else 1
            damaged.addfile(entry, source.extractfile(entry))
    urls = {"DATABASE_URL": servers.application, "MIGRATION_DATABASE_URL": servers.owner, "REDIS_URL": servers.broker}
    assert "pg_restore failed" in toolcrib("restore", bad, "--home", home, status=1, **urls).stderr
    assert "did not finish" in toolcrib("up", "--home", home, "--port", background.free_port(), status=1, **urls).stderr
    toolcrib("restore", good, "--home", home, **urls)
    assert toolcrib("audit", "--home", home, "key", "--workspace", space.workspace, **urls).stdout.split() == [
        space.get("audit/key/")["key"]
    ]
    assert "has tables" in toolcrib("restore", good, "--home", tmp_path / "other", status=1, **urls).stderr


def _checkpoints(home):
    return sorted(path.read_bytes() for path in home.path.glob("checkpoints/[!.]*"))
