import json
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.formats.problems import InvalidPackage
from registry.manifest import Action
from tests.support.authoring import built, problems, result
from tests.support.workspace import ECHO, manifest

FLOW = {"start": "begin", "poll": "look", "taskId": "/id", "state": "/state", "succeeded": ["done"]}
STEPS = [{"id": "begin", "private": True}, {"id": "look", "private": True}]
TOOL = "export default (ctx) => ctx.result({ sum: ctx.args.a + 1 });"


def package(**keys):
    return {"manifest.json": manifest(**keys), "guest.js": ECHO}


def module(source, **keys):
    return {"manifest.json": {"packageId": "m", "runtime": {"kind": "module"}, **keys}, "main.ts": source}


def test_every_problem_is_reported_at_once_with_its_file_and_line():
    text = """packageId: has space
runtime: {kind: javascript, entry: guest.js}
netwrok: {}
limits:
  wallMs: 999999999
  cpuMs: soon
actions:
  - id: a
    readonlyHint: true
    preview: nope
    inputSchema:
      properties:
        x: {type: text}
        y: {minimum: low}
  - id: a
    outputSchema:
      $ref: https://schemas.invalid/result.json
  - description: no id
"""
    found = problems({"manifest.yaml": text, "guest.js": "\nreturn (;", "../x": ""})
    expected = [
        "../x: the path leaves",
        "guest.js:2: ",
        'manifest.yaml:1: packageId: "has space" is not an id',
        'manifest.yaml:3: netwrok: unknown key "netwrok" (did you mean "network"?)',
        "manifest.yaml:5: limits.wallMs: 999999999 is above this deployment's ceiling of 300000",
        "manifest.yaml:6: limits.cpuMs: this should be a whole number",
        'manifest.yaml:9: actions[0].readonlyHint: unknown key "readonlyHint" (did you mean "readOnlyHint"?)',
        'manifest.yaml:10: actions[0].preview: there is no action "nope"',
        'manifest.yaml:13: actions[0].inputSchema.properties.x.type: "text" is not one of',
        "manifest.yaml:14: actions[0].inputSchema.properties.y.minimum: ",
        'manifest.yaml:15: actions[1]: the action "a" is declared twice',
        'manifest.yaml:17: actions[1].outputSchema.$ref: "https://schemas.invalid/result.json" is a remote reference',
        'manifest.yaml:18: actions[2]: the key "id" is required',
    ]
    assert [line[: len(start)] for line, start in zip(found, expected, strict=False)] == expected
    assert len(found) == len(expected)


def test_a_remote_reference_is_never_fetched(upstream, tmp_path):
    (tmp_path / "s.json").write_text("{}")
    for schema in (
        {"$ref": f"{upstream.url}/s"},
        {"$schema": f"{upstream.url}/s"},
        {"$ref": (tmp_path / "s.json").as_uri()},
    ):
        assert problems(package(action={"inputSchema": schema}))
    assert upstream.received == []


def test_limits_inherit_and_follow_the_operators_ceiling(monkeypatch):
    files = package(limits={"wallMs": 900, "memoryMb": 600}, action={"limits": {"wallMs": 50.0}})
    assert "TOOLCRIB_MAX_MEMORY_MB" in problems(files)[0]
    monkeypatch.setenv("TOOLCRIB_MAX_MEMORY_MB", "1024")
    assert built(files).content.manifest.actions[0].limits == {"wall_ms": 50, "memory_mb": 600}


def test_hosts_are_inferred_only_for_javascript_without_a_list():
    source = {"guest.js": 'return fetch("https://API.example.com/x");'}
    inferred = built(package() | source).content.manifest
    assert (inferred.hosts, inferred.hosts_from_secrets) == (("api.example.com",), True)
    closed = built(package(network={"hosts": []}) | source).content.manifest
    assert (closed.hosts, closed.hosts_from_secrets) == ((), False)


def test_a_workflow_is_parsed():
    flow = FLOW | {"failed": [False], "intervalSeconds": 0.5}
    parsed = built(package(actions=[{"id": "job", "workflow": flow}, *STEPS])).content.manifest.actions[0].workflow
    assert (parsed.task_id, parsed.failed, parsed.interval_seconds, parsed.max_polls) == ("/id", ("false",), 0.5, 1000)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"poll": "lok"}, 'workflow.poll: there is no action "lok" (did you mean "look"?)'),
        ({"finalize": "open"}, "must be private"),
        ({"finalize": "job"}, "is a workflow itself"),
        ({"finalize": "gated"}, "gated more strictly"),
        ({"poll": "begin"}, "start runs only once"),
        ({"taskId": "id"}, "is not a JSON pointer"),
        ({"result": "/a~2"}, "is not a JSON pointer"),
        ({"succeeded": []}, "at least 1 item"),
        ({"failed": ["done"]}, "also listed under succeeded"),
        ({"intervalSeconds": 0}, "greater than or equal to 0.01"),
        ({"maxPolls": 0}, "greater than 0"),
        ({"deadlineSeconds": 10**9}, "less than or equal to"),
        ({"intervalSeconds": 60, "deadlineSeconds": 10}, "deadlineSeconds: the deadline passes before"),
    ],
)
def test_a_workflow_that_could_not_run_is_refused(change, cause):
    others = [{"id": "open"}, {"id": "gated", "private": True, "approval": "confirm"}]
    [problem] = problems(package(actions=[{"id": "job", "workflow": FLOW | change}, *STEPS, *others]))
    assert cause in problem


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"preview": "other"}, "another, read-only action"),
        ({"scopeFields": ["team"]}, '"team" is not a top-level property'),
        ({"builtins": ["gateway_reed"]}, 'did you mean "gateway_read"'),
        ({"builtins": ["gateway_write"]}, "only read-only built-in"),
        ({"inputSchema": {"type": "array"}}, "arguments are an object"),
        ({"inputSchema": {"$ref": "#/$defs/absent"}}, "inputSchema.$ref: "),
    ],
)
def test_references_are_checked(action, cause):
    builtins = {
        name: Action(id=name, input_schema={}, read_only="read" in name) for name in ("gateway_read", "gateway_write")
    }
    [problem] = problems(package(actions=[{"id": "run", **action}, {"id": "other"}]), builtins)
    assert cause in problem


def test_a_tool_bundle_needs_only_parameters_and_a_result():
    tool = built(module(TOOL, parameters={"required": ["a"]}, result={"required": ["sum"]}))
    assert (tool.kind, result(tool, "run", {"a": 1})) == ("tool", {"sum": 2})
    assert '"parameters" and "result"' in problems(module(TOOL))[0]


def test_a_module_that_offers_nothing_or_fails_is_refused():
    assert "no default Tool" in problems(module("export const a = 1;"))[0]
    assert problems(module('\nthrow new Error("early");'))[0].startswith("main.ts:2: ")


def test_a_package_for_another_runtime_version_is_kept():
    files = package(runtime={"kind": "javascript", "version": "2031.04"}) | {"guest.js": "new syntax ("}
    assert built(files).content.manifest.actions[0].runtime.version == "2031.04"


junk = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from(["", "run", "/x", "python", "1.5", "\0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "type", "name", "x"]), inner),
    max_leaves=4,
)


def places(node, path=()):
    for key, inner in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield (*path, key)
        yield from places(inner, (*path, key))


def whole_documents():
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    action = {"id": "job", "workflow": dict(FLOW), "inputSchema": schema, "scopeFields": ["a"], "limits": {"wallMs": 5}}
    capability = manifest(
        actions=[action, *map(dict, STEPS)], auth={"secrets": [{"name": "k"}]}, network={"hosts": ["a.b"]}
    )
    inputs = {
        "a": {"position": 1, "enum": ["x"], "default": "x"},
        "b": {"type": "array", "flag": "-b", "items": {"type": "integer", "minimum": 1}},
    }
    tools = {"t": {"input": inputs, "output_schema": {"type": "object"}, "env": {"A": "b"}, "timeout_seconds": 1}}
    addon = {"id": "a", "version": "1", "ward_api_version": 1, "license": "MIT", "provenance": {"source": "x"}}
    addon |= {"defaults": {"run": ["guest.js"]}, "addons": {"a": {"risk": "low", "tools": tools}}}
    return {"manifest.json": capability, "addon.yaml": addon}


@pytest.mark.parametrize("name", ["manifest.json", "addon.yaml"])
@given(st.data())
def test_a_damaged_manifest_is_accepted_or_refused_and_never_crashes(name, data):
    document = json.loads(json.dumps(whole_documents()[name]))
    for _ in range(data.draw(st.integers(1, 3))):
        *path, last = data.draw(st.sampled_from(list(places(document))))
        reduce(getitem, path, document)[last] = data.draw(junk)
    try:
        assert built({name: document, "guest.js": "1", "README.md": "x"}).content.manifest.actions
    except InvalidPackage as refusal:
        assert refusal.problems
