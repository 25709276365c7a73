import base64
import io
import json
import re
import secrets
import subprocess
import sys
import zipfile
from itertools import takewhile

import psycopg
import pytest
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection, transaction

from audit.models import Payload
from foundation import broker, encryption
from registry.models import Bundle, BundleFile, Descriptor, Package
from runtime.authoring.conf import ui_base
from runtime.authoring.models import DraftTest
from tests.support.authoring import toolcrib, toolcrib_json
from tests.support.mcp import mcp_call, mcp_tools
from tests.support.visitor import text_of, visitor
from tests.support.workspace import ECHO, Space, eventually, manifest, package_body, refused

KEYED = {"auth": {"secrets": [{"name": "key"}]}}
LENGTH = 'return gateway.secrets.get("key").length;'
TOOLS = "gateway_capability_packages_"


def second_version(space, source=ECHO, **keys):
    space.put("packages/demo/", package_body(source, version="2.0.0", **keys))
    return space.post("packages/demo/publish/")


def authoring_agent(space):
    made = toolcrib_json("agent", "writer", "--authoring", "--json", space=space)
    return Space(space.url, made["token"], space.workspace, made["subject"])


def test_an_upgrade_shows_its_difference_needs_acknowledgement_and_rolls_back(space):
    tool = space.publish("return 1;", action={"readOnlyHint": True})
    agent = space.agent_with(tool)
    stricter = {"inputSchema": {"type": "object", "required": ["n"]}}
    second_version(space, "return 2;", action=stricter, network={"hosts": ["example.com"]})
    preview = space.post("packages/demo/upgrade/", {"version": "2.0.0", "preview": True})
    assert preview["widened"] == ["It can reach example.com.", "run is no longer read-only."]
    assert preview["breaking"] == ["run: arguments.n is now required."]
    assert "+return 2;" in preview["files"][0]["diff"]
    assert [caller["subject"] for caller in preview["callers"]] == [agent.subject]
    with refused(409, "acknowledgement_required"):
        space.post("packages/demo/upgrade/", {"version": "2.0.0"})
    assert agent.call(tool)["result"] == 1
    assert "Widened: It can" in toolcrib("upgrade", "demo", "2.0.0", "--acknowledge", space=space).stdout
    assert agent.call(tool, {"n": 1})["result"] == 2
    space.post("packages/demo/upgrade/", {"version": "1.0.0"})
    assert agent.call(tool)["result"] == 1


def test_revoking_voids_waiting_calls_stops_running_ones_and_has_no_fall_back(space):
    tool = space.publish("await new Promise((done) => setTimeout(done, 25000));")
    second_version(space)
    asker, runner = space.agent_with(tool, "ask"), space.agent_with(tool)
    waiting, running = asker.call(tool), runner.post("calls/?wait=0", {"tool": tool})
    eventually(lambda: runner.outcome(running, 0)["status"] == "running")
    assert toolcrib_json("revoke", "demo", "1.0.0", "--reason", "bad", "--json", space=space)["open_calls"] == 2
    assert asker.outcome(waiting)["error"]["code"] == runner.outcome(running)["error"]["code"] == "revoked"
    with refused(409):
        space.decide(waiting)
    with refused(409, "revoked"):
        runner.call(tool)


def test_the_command_line_grants_calls_disables_and_deletes(space):
    tool = space.publish(LENGTH, action={"readOnlyHint": True}, **KEYED)
    token = toolcrib_json("agent", "bot", "--json", space=space)["token"]
    toolcrib("instance", "create", "eu", "demo", "--env", "A=b", space=space)
    for name, value in (("demo", "four\n"), ("eu", "seven77\r\n")):
        toolcrib("secret", "set", name, "key", stdin=value, space=space)
        toolcrib("grant", "bot", name, "--read-only", space=space)
    assert "pkg:eu:run" in toolcrib("tools", space=space).stdout
    assert [toolcrib_json("call", name, "--token", token, space=space) for name in (tool, "pkg:eu:run")] == [4, 7]
    assert toolcrib_json("test", "demo", "run", space=space) == 4
    assert space.events(type="test.finished")[0]["data"]["secrets"] == ["key"]
    toolcrib("disable", "demo", space=space)
    assert "disabled" in toolcrib("call", tool, "--token", token, space=space, status=1).output
    toolcrib("enable", "demo", space=space)
    toolcrib("secret", "delete", "demo", "key", space=space)
    assert "secret_missing" in toolcrib("call", tool, "--token", token, space=space, status=1).stdout
    toolcrib("delete", "demo", "--yes", space=space)
    assert len(space.events(type="grant.revoked")) == 2
    assert Bundle.objects.filter(workspace=space.row).exists()
    with refused(403):
        space.using(token).call(space.publish())


def test_an_old_value_reaches_a_new_host_only_once_confirmed(space):
    tool = space.publish(LENGTH, **KEYED)
    agent = space.agent_with(tool)
    space.put("packages/demo/secrets/key/", {"value": "12345"})
    second_version(space, LENGTH, network={"hosts": ["example.com"]}, **KEYED)
    assert space.post("packages/demo/test/", {"action": "run"})["error"]["code"] == "secret_missing"
    space.post("packages/demo/upgrade/", {"version": "2.0.0", "acknowledge": True})
    assert "example.com" in agent.call(tool)["error"]["message"]
    with refused(403):
        space.member("author").post("packages/demo/secrets/key/confirm/", {"hosts": ["example.com"]})
    toolcrib("secret", "confirm", "demo", "key", "example.com", space=space)
    assert agent.call(tool)["result"] == 5


def test_an_agent_cannot_redirect_or_test_with_a_persons_secret(space):
    tool = space.publish(LENGTH, auth={"secrets": [{"name": "key"}, {"name": "url"}]})
    space.put("packages/demo/secrets/key/", {"value": "12345"})
    writer, url = authoring_agent(space), {"packageId": "demo", "secretName": "url", "value": "https://example.com/x"}
    assert writer.call(TOOLS + "set_secret", url)["status"] == "succeeded"
    assert space.agent_with(tool).call(tool)["error"]["code"] == "secret_missing"
    assert writer.call(TOOLS + "set_secret", url | {"secretName": "key"})["status"] == "pending_approval"
    assert writer.call(TOOLS + "test", {"packageId": "demo", "action": "run"})["status"] == "pending_approval"


def test_an_agent_authors_over_mcp_and_its_secret_is_nowhere_in_clear(space, stack):
    writer, marker, demo = authoring_agent(space), secrets.token_hex(12), {"packageId": "demo"}
    assert len(mcp_tools(writer)) == 14
    assert len(mcp_tools(space.agent())) == 1

    def done(name, arguments):
        reply = mcp_call(writer, name, arguments)
        assert not reply.is_error, reply.content
        return reply.structured_content

    assert done("gateway_docs_get", {"topic": "package-storage"})["content"]
    assert done("gateway_examples_list", {})["examples"]
    example = done("gateway_examples_get", {"id": "staged-mutations-libsql"})
    assert done(TOOLS + "validate", {key: example[key] for key in ("manifest", "runtime", "files")})["problems"] == []
    done(TOOLS + "create", package_body('return { key: gateway.secrets.get("key") };', **KEYED))
    with broker.client().monitor() as monitor:
        done(TOOLS + "set_secret", demo | {"secretName": "key", "value": marker})
        broker.client().echo(space.workspace)
        commands = (command["command"] for command in monitor.listen())
        traffic = " ".join(takewhile(lambda command: command != f"ECHO {space.workspace}", commands))
    bodies = [base64.b64decode(body) for body in re.findall(r'"body": ?"([^"]+)"', traffic)]
    assert bodies
    assert marker not in traffic + str(bodies)
    seen = [done(TOOLS + "test", demo | {"action": "run", "params": {}}), done(TOOLS + "get", demo)]
    assert "key" in seen[0]
    asked = done(TOOLS + "publish", demo)
    done(TOOLS + "update", package_body("return 'swapped';", **KEYED))
    proposal = space.member("approver").get(f"approvals/{asked['pendingApprovalId']}/proposal/")
    assert "gateway.secrets" in proposal["files"][0]["content"]
    space.decide({"approval_id": asked["pendingApprovalId"]})
    assert writer.outcome({"id": asked["callId"]})["result"]["digest"] == proposal["digest"] == seen[1]["digest"]
    assert done(TOOLS + "list", {})["packages"][0]["version"] == "1.0.0"

    page = f"/admin/registry/package/{Package.objects.get(workspace=space.row).pk}/change/"
    seen += [space.events(), text_of(visitor(space).get(page)), *(log.read_text() for log in stack.logs.iterdir())]
    assert marker not in json.dumps(seen)
    export = f"audit/exports/{space.post('audit/exports/')['id']}/"
    eventually(lambda: space.get(export)["status"] == "ready")
    with zipfile.ZipFile(io.BytesIO(space.request("GET", export + "file/").data)) as archive:
        exported = b"".join(map(archive.read, archive.namelist()))
    assert b"secret.set" in exported
    assert marker.encode() not in exported
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT count(*) FROM {table} t WHERE strpos(t::text, %s) > 0", [marker])
            assert cursor.fetchone() == (0,), table
    for name in ("disable", "delete"):
        call = writer.call(TOOLS + name, demo)
        space.decide(call)
        assert writer.outcome(call)["status"] == "succeeded"
    assert space.all("packages/") == []


def test_independent_publishing_needs_a_second_person(space):
    space.send("PATCH", "", {"independent_publishing": True})
    space.post("packages/", package_body())
    with refused(403, "second_person_required"):
        space.post("packages/demo/publish/")
    writer, other = authoring_agent(space), space.member("owner")
    call = writer.call(TOOLS + "publish", {"packageId": "demo"})
    with refused(403):
        space.decide(call)
    other.decide(call)
    assert writer.outcome(call)["status"] == "succeeded"
    space.put("packages/demo/", package_body(version="2.0.0"))
    other.post("packages/demo/publish/")
    with refused(403, "second_person_required"):
        space.post("packages/demo/upgrade/", {"version": "2.0.0"})
    assert other.post("packages/demo/upgrade/", {"version": "2.0.0"})["applied"]


def test_a_named_tool_is_isolated_private_and_changes_by_new_publications(space):
    space.post("packages/", package_body("return 1;"))
    digest = space.post("packages/demo/publish/", {"tools": False})["digest"]
    body = {"name": "custom_one", "package": "demo", "version": "1.0.0"}
    for status, wrong in (
        (400, {"scope": "deployment"}),
        (409, {"digest": "x"}),
        (400, {"builtins": [TOOLS + "delete"]}),
    ):
        with refused(status):
            space.post("descriptors/", body | wrong)
    assert space.post("descriptors/", body)["digest"] == digest
    agent, member = space.agent_with("custom_one"), space.member("member")
    assert member.all("descriptors/") == member.all("catalogue/") == []
    space.put("packages/demo/", package_body("return 2;", version="2.0.0", **KEYED))
    space.post("packages/demo/publish/", {"tools": False})
    with refused(400, "not_isolated"):
        space.post("descriptors/", body | {"version": "2.0.0"})
    later = space.post("descriptors/", body | {"version": "2.0.0", "isolated": False})
    assert agent.call("custom_one")["result"] == 1
    toolcrib("descriptor", "upgrade", later["id"], "--acknowledge", space=space)
    assert agent.call("custom_one")["result"] == 2
    space.put("packages/demo/scope/", {"scope": "private"})
    assert member.all("packages/") == member.all("instances/") == []


def test_postgresql_refuses_changes_and_code_changed_around_it_is_not_run(space):
    tool = space.publish()
    bundle = Bundle.objects.get(workspace=space.row)
    for change in (
        lambda: Bundle.objects.filter(pk=bundle.pk).update(version="9"),
        lambda: Descriptor.objects.filter(bundle=bundle).update(description="x"),
        lambda: bundle.files.update(content=b""),
        lambda: BundleFile.objects.create(bundle=bundle, path="more.js", content=b""),
    ):
        with pytest.raises(DatabaseError), transaction.atomic():
            change()
    with psycopg.connect(settings.MIGRATION_DATABASE_URL) as owner:
        owner.execute("ALTER TABLE registry_bundlefile DISABLE TRIGGER insert_only")
        owner.execute("UPDATE registry_bundlefile SET content = 'return 6;' WHERE bundle_id = %s", [bundle.pk])
        owner.execute("ALTER TABLE registry_bundlefile ENABLE ALWAYS TRIGGER insert_only")
    assert "does not match its digest" in space.agent_with(tool).call(tool)["error"]["message"]


def test_secrets_survive_a_key_rotation_without_a_restart(space):
    tool = space.publish(LENGTH, **KEYED)
    space.put("packages/demo/secrets/key/", {"value": "12345"})
    old = encryption.keys()
    subprocess.run([sys.executable, "-m", "toolcrib", "rotate-keys", "--retire"], check=True)
    assert not set(old) & set(encryption.keys())
    assert space.agent_with(tool).call(tool)["result"] == 5


def test_the_admin_takes_a_package_through_its_life(space, outsider):
    person = visitor(space)

    def send(path, **fields):
        assert person.get(path).status_code == 200
        reply = person.post(path, fields)
        assert reply.status_code == 302, reply.context["form"].errors if reply.context else text_of(reply)

    document = json.dumps(manifest(version="", **KEYED))
    send(
        "/admin/registry/package/new-package/",
        workspace=space.row.pk,
        manifest=document,
        source=ECHO,
        scope="workspace",
    )
    package = Package.objects.get(workspace=space.row)
    page = f"/admin/registry/package/{package.pk}/"
    send(page + "set-a-secret/", name="key", value="12345")
    send(page + "publish/", digest=package.draft.digest, tools="on")
    edits = {"file:guest.js": LENGTH + "// <script>", "file:manifest.json": document}
    send(page + "edit-source/", replaces=package.draft.digest, **edits)
    send(page + "test/", action="run", arguments="{}")
    send(page + "publish/", digest=space.get("packages/demo/")["digest"], tools="on")
    assert "// &lt;script&gt;" in text_of(person.get(page + "upgrade-or-roll-back/"))
    send(page + "upgrade-or-roll-back/", version="2", seen="2")
    assert space.agent_with("pkg:demo:run").call("pkg:demo:run")["result"] == 5
    version = f"/admin/registry/bundle/{package.bundles.get(version='2').pk}/"
    send(version + "publish-a-named-tool/", name="custom", action="run", scope="private")
    send(version + "new-instance/", name="second")
    instance = f"/admin/registry/instance/{package.instances.get(name='second').pk}/"
    send(instance + "set-environment/", environment='{"REGION": "eu"}')
    assert space.get("instances/second/")["environment"] == {"REGION": "eu"}
    send(instance + "set-a-secret/", name="key", value="123")
    send(instance + "delete-a-secret/", name="key")
    assert space.agent_with("pkg:second:run").call("pkg:second:run")["error"]["code"] == "secret_missing"
    send(page + "who-sees-it/", scope="private")
    assert space.member("member").all("packages/") == []
    send(page + "disable/")
    assert space.get("packages/demo/")["disabled_at"]
    send(page + "enable/")
    send(
        f"/admin/registry/bundle/{package.bundles.get(version='1').pk}/publish-a-named-tool/",
        name="custom",
        action="run",
        scope="private",
    )
    latest = Descriptor.objects.filter(name="custom", workspace=space.row).latest("pk")
    send(f"/admin/registry/descriptor/{latest.pk}/upgrade-to-this/")
    assert space.agent_with("custom").call("custom")["version"] == "1"
    send(version + "revoke/", reason="bad")
    for model in (
        "registry/bundle",
        "registry/instance",
        "registry/descriptor",
        "registry/secret",
        "authoring/drafttest",
    ):
        row = person.get(f"/admin/{model}/").context_data["cl"].result_list[0]
        assert person.get(f"/admin/{model}/{row.pk}/change/").status_code == 200
    assert visitor(outsider).post(page + "delete-for-good/").status_code == 404
    send(page + "delete-for-good/")


def test_an_instance_of_one_add_on_has_only_its_tools_and_its_own_environment(space):
    addon = {"title": "A", "description": "A.", "tools": {"get": {"stdin": {}}}}
    document = {"id": "demo", "version": "1.0.0", "ward_api_version": 2, "private": True}
    document |= {"defaults": {"runtime": "node", "run": ["main.js"]}, "addons": {"a": addon, "b": addon}}
    files = {"README.md": "# Demo", "main.js": "process.stdout.write(JSON.stringify({ at: process.env.REGION }))"}
    space.post("packages/", {"manifest": document, "files": files})
    space.post("packages/demo/publish/")
    made = space.post("instances/", {"name": "eu", "package": "demo", "addon": "b", "environment": {"REGION": "eu"}})
    assert [tool["name"] for tool in space.all("catalogue/?instance=eu")] == made["tools"] == ["pkg:eu:b.get"]
    agent = space.agent_with("pkg:eu:b.get")
    call = agent.call("pkg:eu:b.get")
    if call["status"] == "pending_approval":
        space.decide(call)
    assert agent.outcome(call)["result"] == {"at": "eu"}
    space.delete("instances/eu/")
    assert agent.all("tools/") == []


def test_a_named_tool_reads_through_the_built_ins_that_its_descriptor_declares(space):
    space.post("packages/", package_body("return await gateway.call(input.request.params.name, {});"))
    toolcrib("publish", "demo", "--no-tools", space=space)
    toolcrib(
        "descriptor", "publish", "custom_reader", "demo", "1.0.0", "--builtin", "gateway_members_list", space=space
    )
    agent = space.agent_with("custom_reader")
    assert (
        agent.call("custom_reader", {"name": "gateway_members_list"})["result"]["members"][0]["subject"]
        == space.subject
    )
    assert agent.call("custom_reader", {"name": "gateway_calls_list"})["status"] == "failed"
    toolcrib("descriptor", "delete", "custom_reader", "--yes", space=space)
    with refused(403):
        agent.call("custom_reader")


def test_write_only_parameters_of_a_test_are_not_logged(space):
    schema = {"type": "object", "properties": {"pin": {"type": "string", "writeOnly": True}}}
    space.post("packages/", package_body("return input.request.params.pin.length;", action={"inputSchema": schema}))
    agent, test = authoring_agent(space), {"packageId": "demo", "action": "run"}
    with refused(400, saying="writeOnlyParams"):
        agent.call(TOOLS + "test", test | {"params": {"pin": "marker-4711"}})
    call = agent.call(TOOLS + "test", test | {"writeOnlyParams": {"pin": "marker-4711"}})
    assert call["result"] == 11
    assert not Payload.objects.filter(event__log=space.row.log, content__contains="marker-4711").exists()


def test_deleting_a_package_stops_its_running_test(space):
    space.post("packages/", package_body("await new Promise(done => setTimeout(done, 25000));"))
    test = space.post("packages/demo/test/?wait=0", {"action": "run"})
    eventually(lambda: DraftTest.objects.filter(pk=test["id"], status="running").exists())
    space.delete("packages/demo/")
    [finished] = eventually(lambda: space.events(type="test.finished"), 20)
    assert finished["data"]["error"] == "revoked"


def test_the_storage_example_validates_as_an_agent_is_given_it(space):
    agent = authoring_agent(space)
    example = agent.call("gateway_examples_get", {"id": "staged-mutations-libsql"})["result"]
    assert agent.call(TOOLS + "validate", {key: example[key] for key in ("manifest", "runtime")})["result"]["valid"]
    assert "Turso" in str(agent.call("gateway_docs_get", {"topic": "package-storage"})["result"])


@pytest.mark.parametrize(
    ("public", "configured", "expected"),
    [
        ("http://127.0.0.1:8400", "", "http://ui.localhost:8400"),
        ("https://tools.example.com", "", None),
        ("https://tools.example.com", " HTTPS://ui.example.net/ ", "https://ui.example.net"),
    ],
)
def test_hosted_pages_get_a_domain_apart(public, configured, expected):
    base = ui_base(public, configured)
    assert (base and base.geturl()) == expected
    for related in ("https://example.com", "https://ui.tools.example.com"):
        with pytest.raises(ImproperlyConfigured):
            ui_base("https://tools.example.com", related)
