"""Packages, their manifests and schemas, and imported API descriptions."""

import base64
import io
import json
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from foundation.errors import Overloaded
from registry import schemas
from registry.formats import documents
from runtime.authoring import handover
from runtime.sandbox import bundling
from tests.production.limits.trials import MIB, Boundary, boundaries, named, nested, sending, stated, tries
from tests.support import authoring
from tests.support.mcp import mcp_tools
from tests.support.processes import toolcrib
from tests.support.workspace import ECHO, manifest, package_body, refused

OTHER_FILES = 2
SCHEMA = {"type": "object", "properties": {name: {"type": "string", "maxLength": 99} for name in named(5)}}


def uploading(body):
    return lambda space, size: sending(space, "packages/", body(size))


def declaring(keys):
    return uploading(lambda size: package_body(**keys(size)))


def with_files(files):
    return uploading(lambda size: package_body() | {"files": files(size)})


def as_text(text):
    return uploading(lambda size: {"manifest": text(size), "files": {"guest.js": ECHO}})


def zipped(size):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", document := json.dumps(manifest()))
        archive.writestr("guest.js", ECHO)
        with archive.open("zeros", "w") as zeros:
            for start in range(len(document) + len(ECHO), size, MIB):
                zeros.write(bytes(min(MIB, size - start)))
    return {"archive": base64.b64encode(stream.getvalue()).decode()}


def with_values(count):
    """A manifest of that many keys and values, most of them in the examples of its schemas."""

    def size(value):
        inner = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
        return 1 + sum(map(size, inner))

    document = manifest(actions=[{"id": name, "inputSchema": {"examples": []}} for name in named(50)])
    each, rest = divmod(count - size(document), 50)
    for number, action in enumerate(document["actions"]):
        action["inputSchema"]["examples"] = [0] * (each + (number < rest))
    return json.dumps(document, separators=(",", ":"))


def with_aliases(anchored, count):
    actions = [f"{{id: a{number}, inputSchema: {{examples: [*a]}}}}" for number in range(count)]
    first = f"{{id: first, inputSchema: {{examples: [&a {anchored}]}}}}"
    return f"packageId: demo\nruntime: {{kind: javascript}}\nactions: [{', '.join([first, *actions])}]"


def with_schema_of(size):
    return {"action": {"inputSchema": {"description": "x" * (size - len('{"description":""}'))}}}


def addon(tool):
    def body(size):
        document = {"id": "demo", "version": "1", "ward_api_version": 2, "private": True}
        document["addons"] = {"a": {"runtime": "node", "run": ["main.js"], "tools": {"t": tool(size)}}}
        return {"manifest": document, "files": {"README.md": "It runs.", "main.js": ""}}

    return uploading(body)


def workflow(**keys):
    steps = {"start": "start", "poll": "poll", "taskId": "/id", "state": "/state", "succeeded": ["done"]}
    private = [{"id": name, "private": True} for name in ("start", "poll")]
    return {"actions": [{"id": "run", "workflow": steps | {"deadlineSeconds": 86_400} | keys}, *private]}


def after_publishing(path, body):
    return lambda space, size: space.publish() and sending(space, path, body(size))


SHORT_NAMES = "The name of a package, version, instance or named tool"
LONG_NAMES = "The name of an action, input, secret or variable"


@boundaries(
    Boundary("A package, unpacked", with_files(lambda size: {"a": "x" * size}), room=1000, far=1.9),
    Boundary("A package, unpacked", uploading(zipped), room=1000),
    Boundary("Files in a package", with_files(lambda count: dict.fromkeys(named(count - OTHER_FILES), "x" * 999))),
    Boundary("A path in a package", with_files(lambda size: {("a/" * size)[: size - 1] + "b": ""})),
    Boundary("A manifest", as_text(lambda size: json.dumps(manifest()).ljust(size)), far=1.9),
    Boundary("Keys and values in a JSON or YAML file", as_text(with_values), far=7),
    Boundary(
        "Depth of a JSON or YAML file", as_text(lambda n: json.dumps(manifest(action={"inputSchema": nested(n - 3)})))
    ),
    Boundary("What YAML aliases add", as_text(lambda n: with_aliases([0] * 999, n)), unit=1000),
    Boundary("What YAML aliases add", as_text(lambda n: with_aliases("x" * 2**16, n)), figure=1, unit=2**16),
    Boundary("Actions", declaring(lambda n: {"actions": [{"id": name, "inputSchema": SCHEMA} for name in named(n)]})),
    Boundary("Declared secrets", declaring(lambda n: {"auth": {"secrets": [{"name": name} for name in named(n)]}})),
    Boundary("Hosts", declaring(lambda n: {"source": f"return {[f'https://{name}.invalid' for name in named(n)]}"})),
    Boundary("Hosts", declaring(lambda n: {"network": {"hosts": [f"{name}.invalid" for name in named(n)]}})),
    Boundary(
        "Inputs or environment variables of an add-on's tool", addon(lambda n: {"input": dict.fromkeys(named(n))})
    ),
    Boundary(
        "Inputs or environment variables of an add-on's tool", addon(lambda n: {"env": dict.fromkeys(named(n), "")})
    ),
    Boundary("Any other list in a manifest", declaring(lambda n: workflow(succeeded=named(n)))),
    Boundary("A description, or other text in a manifest", declaring(lambda size: {"description": "x" * size})),
    Boundary(SHORT_NAMES, declaring(lambda size: {"package": "x" * size})),
    Boundary(SHORT_NAMES, declaring(lambda size: {"version": "1" * size})),
    Boundary(SHORT_NAMES, after_publishing("instances/", lambda size: {"name": "x" * size, "package": "demo"})),
    Boundary(
        SHORT_NAMES,
        after_publishing(
            "descriptors/", lambda size: {"name": "x" * size, "package": "demo", "version": "1.0.0", "action": "run"}
        ),
    ),
    Boundary(LONG_NAMES, declaring(lambda size: {"action": {"id": "x" * size}})),
    Boundary(LONG_NAMES, addon(lambda size: {"env": {"x" * size: ""}})),
    Boundary("A schema", declaring(with_schema_of)),
    Boundary(
        "One JavaScript or TypeScript file", declaring(lambda size: {"source": "return 1 //".ljust(size, "x")}), far=3
    ),
    Boundary("`intervalSeconds`", declaring(lambda seconds: workflow(intervalSeconds=seconds)), figure=1),
    Boundary("`maxPolls`", declaring(lambda count: workflow(maxPolls=count))),
    Boundary("`deadlineSeconds`", declaring(lambda seconds: workflow(deadlineSeconds=seconds))),
    *(
        Boundary(f"`{name}`", declaring(lambda size, name=name: {"limits": {name: size}}), figure=1)
        for name in ("wallMs", "cpuMs", "memoryMb", "outputBytes", "scratchBytes")
    ),
)
def test_boundary(stack, boundary):
    boundary.check()


@tries("Actions")
def test_the_largest_package_is_published_granted_listed_and_called(space, limit):
    space.post("packages/", package_body(actions=[{"id": name, "inputSchema": SCHEMA} for name in named(limit)]))
    agent, tools = space.agent(), space.post("packages/demo/publish/")["tools"]
    space.post("definitions/", {"agent": agent.subject, "grants": [{"tool": tool} for tool in tools]})
    assert len(agent.get("tools/")["results"]) == limit <= len(mcp_tools(agent))
    assert agent.call(tools[-1], {"n": 1})["result"] == {"n": 1}


@tries("Compiling a schema")
def test_a_schema_that_compiles_slowly_is_refused(space, limit):
    slow = {"properties": {name: {"pattern": f"^{name}\\p{{L}}{{1,90}}$"} for name in named(3000)}}
    with refused(400, saying=f"{limit} seconds"):
        space.post("packages/", package_body(action={"inputSchema": slow}))


@tries("Checking a value against a schema", "seconds more")
def test_a_check_that_would_never_end_is_cut_off(space, seconds, more):
    assert (seconds, more) == (schemas.CHECK_SECONDS, schemas.CHECK_SECONDS_PER_BYTE * MIB)
    slow = {"properties": {"a": {"pattern": "(?=.*x)a"}, "rows": {"items": SCHEMA}}}
    agent = space.agent_with(tool := space.publish("return 1", action={"inputSchema": slow}))
    assert agent.call(tool, {"rows": [{"a1": "text"}] * 200_000})["result"] == 1
    with refused(400, saying=f"{seconds} seconds"):
        agent.call(tool, {"a": "a" * 10**5})


@tries("Validating a package")
def test_validating_ends_in_time(monkeypatch, limit):
    assert limit == documents.MAX_SECONDS
    monkeypatch.setattr(documents, "MAX_SECONDS", 0.01)
    document = manifest(actions=[{"id": name, "inputSchema": SCHEMA} for name in named(2000)])
    assert "longer than 0.01 seconds" in authoring.problems({"manifest.json": document, "guest.js": ECHO})[0]


@tries("Problems that are listed")
def test_problems_past_the_limit_are_counted(space, limit):
    with refused(400, saying=f"and {9 * limit} more") as caught:
        space.post("packages/", package_body(actions=[{"id": name, "typo": 1} for name in named(10 * limit)]))
    assert len(caught.value.extra["problems"]) == limit


@tries("Bundling npm dependencies")
def test_bundling_ends_in_time(node, monkeypatch, tmp_path, limit):
    assert limit == bundling.MOST_SECONDS
    monkeypatch.setattr(bundling, "MOST_SECONDS", 0.001)
    with pytest.raises(bundling.BundleFailed, match="longer than"):
        bundling.bundle(tmp_path, "main.ts")


@tries("Uploads that one web process has validated at once")
def test_uploads_past_the_limit_wait_and_are_then_turned_away(stack, monkeypatch, limit):
    """The worker's answer is held back here, since no upload keeps a real one busy for a set time."""
    begun, release = [], threading.Event()
    monkeypatch.setattr(handover, "_QUEUE_SECONDS", 0.1)
    monkeypatch.setattr(handover, "_exchange", lambda folder: begun.append(folder) or release.wait(20))
    with ThreadPoolExecutor(10 * limit) as threads:
        uploads = [threads.submit(handover.build_in_worker, None) for _ in range(10 * limit)]
        time.sleep(1)
        assert [type(each.exception()) for each in uploads if each.done()] == [Overloaded] * 9 * limit
        release.set()
    assert len(begun) == limit


def description(operations, **components):
    body = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Thing"}}}}
    paths = {f"/{name}": {"post": {"operationId": name, "requestBody": body}} for name in named(operations)}
    servers = [{"url": "https://api.invalid"}]
    return {
        "openapi": "3.1.0",
        "servers": servers,
        "paths": paths,
        "components": {"schemas": {"Thing": SCHEMA}} | components,
    }


def imported(folder, text, status=0):
    (folder / "api.json").write_text(text)
    done = toolcrib("import-openapi", folder / "api.json", "--id", "x", "--out", folder / "x", "--force", status=status)
    return done.stdout + done.stderr


@tries("An API description")
def test_the_largest_description_is_imported(tmp_path, limit):
    [actions] = stated("Actions")
    assert f"{limit // MIB} MiB" in imported(tmp_path, json.dumps(description(1)).ljust(limit + 1), 1)
    assert f"{actions} actions" in imported(tmp_path, json.dumps(description(actions + 1)), 1)
    assert not (tmp_path / "x").exists()
    assert "Wrote" in imported(tmp_path, json.dumps(description(actions)).ljust(limit))


def test_operations_that_share_a_large_schema_are_refused_before_they_fill_the_memory(tmp_path):
    large = {"properties": {name: {"type": "string", "description": "x" * 99} for name in named(5000)}}
    assert "--tag" in imported(tmp_path, json.dumps(description(2000, schemas={"Thing": large})), 1)


@tries("References in a row")
def test_an_operation_behind_too_many_references_is_left_out(tmp_path, limit):
    chain = {str(number): {"$ref": f"#/components/requestBodies/{number - 1}"} for number in range(2, limit + 2)}
    document = description(2, requestBodies={"1": {}} | chain)
    for path, hops in (("/a0", limit), ("/a1", limit + 1)):
        document["paths"][path]["post"]["requestBody"] = {"$ref": f"#/components/requestBodies/{hops}"}
    [left_out] = imported(tmp_path, json.dumps(document)).partition("Not imported:")[2].strip().splitlines()
    assert left_out.startswith("a1") and str(limit) in left_out
