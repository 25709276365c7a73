import json
import subprocess
import sys

import pytest

from registry.schemas import Schema
from runtime.authoring import handover
from runtime.authoring.validation import validate_upload
from tests.support.authoring import npm_install, toolcrib, toolcrib_json, write
from tests.support.mcp import mcp_call, mcp_tools
from tests.support.workspace import ECHO, manifest, package_body, refused
from toolcrib.cli.scaffolding import STARTERS

ADA = {"name": "Ada"}


def package(folder, source=ECHO, **keys):
    return write(folder, {"manifest.json": manifest(**keys), "guest.js": source})


@pytest.mark.parametrize("starter", STARTERS)
def test_each_starter_runs_locally_and_the_same_when_pushed(starter, tmp_path, space, pytestconfig):
    folder = tmp_path / "hello"
    toolcrib("init", folder, "--runtime", starter)
    if starter == "sdk":
        npm_install(folder, pytestconfig)
    expected = {"greeting": "Hello!", "to": ADA} if starter == "wasm" else {"greeting": "Hello, Ada!"}
    assert toolcrib_json("run", folder, "greet", ADA) == expected
    pushed = toolcrib_json("push", folder, "--publish", "--json", space=space)
    checked = toolcrib_json("validate", folder, "--json")
    assert (pushed["package"], pushed["version"]) == ("hello", "0.1.0")
    assert (pushed["digest"], pushed["tools"]) == (checked["digest"], checked["tools"])
    [tool] = pushed["tools"]
    assert space.agent_with(tool).call(tool, ADA)["result"] == expected


def test_a_pattern_that_only_javascript_has_is_left_to_zod(tmp_path, pytestconfig):
    toolcrib("init", tmp_path, "--id", "a", "--runtime", "sdk")
    source = npm_install(tmp_path, pytestconfig) / "main.ts"
    source.write_text(source.read_text().replace(".max(100)", r".regex(/^[\w-.]+[^]$/)"))
    assert toolcrib_json("run", tmp_path, "greet", ADA) == {"greeting": "Hello, Ada!"}
    assert "not valid" in toolcrib("run", tmp_path, "greet", {"name": "!!"}, status=1).stderr


def test_init_overwrites_nothing(tmp_path):
    write(tmp_path, {"guest.js": "mine"})
    assert "already has guest.js" in toolcrib("init", tmp_path, "--id", "a", status=1).stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("guest.js", "mine")]


def test_run_needs_no_django(tmp_path):
    script = (
        "import sys; from toolcrib.cli import main; main(standalone_mode=False); assert 'django' not in sys.modules"
    )
    command = [sys.executable, "-c", script, "run", package(tmp_path), "run", '{"é": 1}']
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout) == {"é": 1}


def test_run_checks_both_schemas(tmp_path):
    package(tmp_path, action={"inputSchema": {"required": ["a"]}, "outputSchema": {"required": ["b"]}})
    assert '"a" is a required' in toolcrib("run", tmp_path, "run", {}, status=1).stderr
    assert toolcrib_json("run", tmp_path, "run", "{", "--json", status=1)["error"]["code"] == "invalid_arguments"
    assert toolcrib_json("run", tmp_path, "run", {"a": 1}, "--json", status=1)["error"]["code"] == "invalid_result"
    assert toolcrib_json("run", tmp_path, "run", "-", stdin='{"a": 1, "b": 2}') == {"a": 1, "b": 2}
    assert 'did you mean "run"' in toolcrib("run", tmp_path, "runs", status=1).stderr


def test_run_takes_secrets_from_options_and_the_environment_and_hides_them(tmp_path):
    source = 'const key = gateway.secrets.get("api-key");\nconsole.log("\\x1b[2J", key);\nreturn key.length;'
    package(tmp_path, source, auth={"secrets": [{"name": "api-key"}]})
    env = {"TOOLCRIB_RUN_SECRET_API_KEY": "marker-123"}
    done = toolcrib("run", tmp_path, "run", env=env)
    assert done.stdout == "10\n" and done.stderr.startswith("<U+001B>[2J") and "marker" not in done.output
    assert toolcrib_json("run", tmp_path, "run", "--secret", "api-key=marker=12345", env=env) == 12
    failed = toolcrib("run", tmp_path, "run", status=1).stderr
    assert "secret_missing" in failed and "TOOLCRIB_RUN_SECRET_API_KEY" in failed


def test_run_gives_no_tool_the_platforms_own_key(tmp_path):
    package(tmp_path, 'return gateway.secrets.get("key").length;', auth={"secrets": [{"name": "key"}]})
    assert "secret_missing" in toolcrib("run", tmp_path, "run", env={"TOOLCRIB_SECRET_KEY": "k" * 50}, status=1).stderr


def test_validate_and_push_list_the_same_problems(tmp_path, space):
    package(tmp_path, "\n\nreturn (;", action={"aproval": "confirm"})
    listed = toolcrib("validate", tmp_path, status=1).stderr
    assert listed.startswith("guest.js:3: ") and "manifest.json:15: actions[0].aproval" in listed
    assert toolcrib("push", tmp_path, space=space, status=1).stderr == listed
    error = toolcrib_json("push", tmp_path, "--json", space=space, status=1)["error"]
    assert (error["code"], [problem["line"] for problem in error["problems"]]) == ("invalid_package", [3, 15])
    assert space.all("packages/") == []


def test_push_refuses_a_link(tmp_path, space):
    (package(tmp_path / "p") / "key").symlink_to(write(tmp_path, {"key": "secret"}) / "key")
    assert "key: links" in toolcrib("push", tmp_path / "p", space=space, status=1).stderr
    assert space.all("packages/") == []


def test_push_updates_the_draft_and_agrees_with_rest(tmp_path, space):
    by_rest = space.post("packages/", package_body())["digest"]
    draft = toolcrib_json("push", package(tmp_path), "--json", space=space)
    assert (draft["digest"], draft["version"], draft["tools"]) == (by_rest, "1.0.0", ["pkg:demo:run"])
    toolcrib("push", tmp_path, "--publish", space=space)
    write(package(tmp_path, version="2.0.0"), {"data.bin": bytes(range(256)) * 20_000})
    said = toolcrib("push", tmp_path, "--publish", space=space).stdout
    assert toolcrib_json("validate", tmp_path, "--json")["digest"] in said and "toolcrib upgrade demo" in said


def test_an_upload_that_no_worker_takes_is_refused_clearly(stack, monkeypatch):
    from foundation import broker

    monkeypatch.setattr(handover, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(handover.messages, "send", lambda *args, **keys: None)
    with refused(503, "service_unavailable", "No worker answered"):
        validate_upload(package_body())
    assert [key for key in broker.client().keys("toolcrib.upload.*") if not key.endswith(b".done")] == []


def test_the_server_checks_built_ins(space):
    with refused(400, "invalid_package", "there is no built-in tool"):
        space.post("packages/", package_body(action={"builtins": ["gateway_nothing"]}))


def test_a_recursive_schema_is_enforced_on_calls(space):
    tree = {"type": "object", "properties": {"n": {"type": "integer"}, "inner": {"$ref": "#"}}}
    tool = space.publish(action={"inputSchema": tree, "outputSchema": tree})
    agent = space.agent_with(tool)
    assert agent.call(tool, {"inner": {"n": 1}})["result"] == {"inner": {"n": 1}}
    with refused(400, "invalid_arguments", "arguments.inner.n"):
        agent.call(tool, {"inner": {"n": "one"}})


@pytest.mark.parametrize("kind", [{"type": "object"}, {}])
def test_local_references_work_in_the_mcp_listing(space, kind):
    schema = {**kind, "properties": {"n": {"$ref": "#/$defs/n"}, "inner": {"$ref": "#"}}, "$defs": {"n": {"const": 1}}}
    agent = space.agent_with(space.publish(action={"inputSchema": schema, "outputSchema": schema}))
    listed = mcp_tools(agent)["pkg_demo_run"]
    for shown in (listed.input_schema, listed.output_schema):
        assert [Schema(shown).problems({"inner": {"n": n}}, "x") is None for n in (1, 2)] == [True, False]
    assert not mcp_call(agent, "pkg_demo_run", {"inner": {"n": 1}}).is_error


def test_an_add_ons_workflow_runs_as_a_job(tmp_path, space):
    flow = {"start": "begin", "poll": "look", "task_id": "/id", "state": "/state", "result": "/task"}
    tools = {
        "job": {"input": {"name": {}}, "workflow": flow | {"succeeded": ["done"], "interval_seconds": 0.05}},
        "begin": {"private": True, "input": {"name": {}}},
        "look": {"private": True, "input": {"taskId": {}}},
    }
    document = {"id": "x", "version": "1", "ward_api_version": 2, "private": True}
    document |= {"defaults": {"runtime": "node", "run": ["x.js"]}, "addons": {"a": {"tools": tools}}}
    script = """const given = JSON.parse(require("fs").readFileSync(0, "utf8"));
        console.log(JSON.stringify({ id: given.name, state: "done", task: given.taskId }));"""
    write(tmp_path, {"addon.yaml": document, "x.js": script, "README.md": "A job."})
    [tool] = toolcrib_json("push", tmp_path, "--publish", "--json", space=space)["tools"]
    agent = space.agent_with(tool)
    assert agent.outcome(agent.call(tool, {"name": "t-1"}))["result"] == "t-1"


def test_an_add_ons_audience_and_risk_are_enforced(tmp_path, space):
    tools = {"mine": {"audience": "owner_only"}, "risky": {"risk": "high"}}
    document = {"id": "x", "version": "1", "ward_api_version": 1, "private": True}
    document["addons"] = {"a": {"run": ["x.js"], "tools": tools}}
    write(tmp_path, {"addon.yaml": document, "x.js": "console.log(1)", "README.md": "Prints 1."})
    mine, risky = toolcrib_json("push", tmp_path, "--publish", "--json", space=space)["tools"]
    member = space.member("member")
    space.grant(member, mine)
    with refused(403, "not_permitted"):
        member.call(mine)
    assert space.agent_with(mine).call(mine)["result"] == 1
    space.grant(member, risky)
    assert member.call(risky)["status"] == "pending_approval"
