"""Other products' documented examples, cut from their documents and run unchanged, and public OpenAPI files."""

import json

import pytest

from registry.formats import documents
from tests.support.authoring import built, npm_install, outcome, toolcrib, toolcrib_json, write
from tests.support.workspace import manifest

pytestmark = pytest.mark.shared


@pytest.fixture
def cut(shared):
    def cut(number, first, last, after=""):
        [path] = (shared / "reference").glob(f"00{number}_*")
        text = path.read_text()
        start = text.index(first, text.index(after))
        return text[start : text.index(last, start) + len(last)] + "\n"

    return cut


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("TOOLCRIB_EGRESS_ALLOW", "127.0.0.1/32")


def test_the_capability_package(cut, space):
    document, source = json.loads(cut(0, '{\n  "packageId"', "\n}")), cut(0, "const key =", "res.json() };")
    space.post("packages/", {"manifest": document, "runtime": {"kind": "javascript", "source": source}, "uiAssets": []})
    assert space.post("packages/linear-lite/publish/")["tools"] == ["pkg:linear-lite:viewer.get"]
    assert built({"manifest.json": document, "guest.js": source}).content.manifest.hosts == ("api.linear.app",)
    # Its host is a real one, so the source runs against a `fetch` that only reports what it was asked.
    fetch = (
        "const fetch = async (url, { headers }) => new Response(JSON.stringify([url, headers.authorization.length]));\n"
    )
    package = built({"manifest.json": document | {"network": {"hosts": []}}, "guest.js": fetch + source})
    ended = outcome(package, "viewer.get", secrets={"linear_api_key": "key-123456"})
    assert json.loads(ended.result) == ["https://api.linear.app/graphql", 10]


def test_the_request_for_input(cut, tmp_path):
    write(tmp_path, {"manifest.json": manifest("aws-admin"), "guest.js": cut(0, "return {\n  ok: true,", "\n};")})
    assert toolcrib_json("run", tmp_path, "run")["userInputRequest"]["input"]["kind"] == "single_choice"


def test_package_owned_storage(cut, tmp_path, upstream):
    secrets = [{"name": "storage_api_url"}, {"name": "storage_api_token"}]
    source = cut(1, "const baseUrl", "response.json() };")
    write(tmp_path, {"manifest.json": manifest(auth={"secrets": secrets}), "guest.js": source})
    upstream.reply = lambda request: {"staged": request.json()["kind"]}
    given = ["--secret", f"storage_api_url={upstream.url}/state/", "--secret", "storage_api_token=store_123456"]
    assert toolcrib_json("run", tmp_path, "run", *given) == {"staged": "linear.issue"}
    assert upstream.received[0].path == "/state/mutation.stage"


HELPERS = """
import { defineTool as tool, z as zod, Effect as E } from "@agento/sdk";
const runDbQuery = async (query, limit) => [{ query, limit }];
const fetchDatasetEffect = (id) => E.succeed([...id]);
const [deployTool, dropTableTool] = ["deployed", "dropped"].map((done) =>
  tool({ description: done, parameters: zod.object({}), execute: async () => done }));
"""


def test_the_sdk_modules(cut, tmp_path, space, pytestconfig):
    sections = {"query": "Standard tool definition", "metrics": "Effect-native", "gates": "Register approval gates"}
    files = {f"{name}.ts": HELPERS + cut(2, "import {", "\n});", after) for name, after in sections.items()}
    files["index.ts"] = "".join(f'export * from "./{name}";\n' for name in sections)
    npm_install(write(tmp_path, files | {"package.json": {"name": "@acme/plugin"}}), pytestconfig)
    tools = toolcrib_json("push", tmp_path, "--publish", "--json", space=space)["tools"]
    metrics, deploy, drop, query = tools
    agent = space.agent()
    for tool in tools:
        space.grant(agent, tool, "allow")
    assert agent.call(query, {"query": "select 1"})["result"]["rows"] == [{"query": "select 1", "limit": 50}]
    assert "Only SELECT" in agent.call(query, {"query": "drop"})["error"]["message"]
    assert agent.call(metrics, {"datasetId": "abc"})["result"] == {"totalCount": 3}
    assert (deploy, drop) == ("pkg:plugin:deploy_to_production", "pkg:plugin:drop_table")
    assert [agent.call(tool)["status"] for tool in (deploy, drop)] == ["pending_approval"] * 2


def test_the_add_on(cut, tmp_path, space):
    document, script = cut(3, "id: example_echo", "additionalProperties: false"), cut(3, "import json", '"]}))')
    write(tmp_path, {"addon.yaml": document, "echo.py": script, "README.md": "Echoes text."})
    assert toolcrib_json("run", tmp_path, "echo.echo", {"text": "hé"}) == {"text": "hé"}
    toolcrib("run", tmp_path, "echo.echo", {"text": "x" * 257}, status=1)
    [tool] = toolcrib_json("push", tmp_path, "--publish", "--json", space=space)["tools"]
    assert tool == "pkg:example_echo:echo.echo"
    assert space.agent_with(tool).call(tool, {"text": "hi"})["result"] == {"text": "hi"}


def test_the_tool_bundle(cut, tmp_path):
    document = {"packageId": "sum", "runtime": {"kind": "module", "entry": "main.ts", "version": "2026.10"}}
    document["parameters"] = json.loads(cut(4, '{"type"', "\n", "Parameters schema"))
    document["result"] = json.loads(cut(4, '{"type"', "\n", "Result schema"))
    write(tmp_path, {"manifest.json": document, "main.ts": cut(4, "import type", "export default sum;")})
    assert toolcrib_json("run", tmp_path, "run", {"values": [1, 2.5]}) == {"count": 2, "total": 3.5}
    assert toolcrib_json("run", tmp_path, "run", {"values": []}) == {"count": 0, "total": 0}
    toolcrib("run", tmp_path, "run", {"values": ["1"]}, status=1)


CHAT = {"model": "m", "messages": [{"role": "user", "content": "hi"}], "temperature": None}


@pytest.mark.parametrize(
    ("name", "secret", "action", "arguments", "path"),
    [
        ("petstore", "petstore_auth", "findPetsByTags", {"tags": ["a b", "c"]}, "/pet/findByTags?tags=a%20b&tags=c"),
        ("museum", "MuseumPlaceholderAuth", "getMuseumHours", {"limit": 3}, "/museum-hours?limit=3"),
        ("openai", "ApiKeyAuth", "createChatCompletion", {"body": CHAT}, "/chat/completions"),
    ],
)
def test_every_operation_of_a_public_api_is_imported(
    shared, tmp_path, space, upstream, name, secret, action, arguments, path
):
    file = shared / "data/openapi" / name / "openapi.yaml"
    made = toolcrib_json("import-openapi", file, "--id", name, "--base-url", upstream.url, "--out", tmp_path, "--json")
    items = documents.load(file.name, file.read_bytes()).value["paths"].values()
    assert made["tools"] == [f"pkg:{name}:{operation['operationId']}" for item in items for operation in item.values()]
    assert (
        [remark for remark in made["unsupported"] if not remark["name"].startswith("webhook ")] == made["notes"] == []
    )
    toolcrib("push", tmp_path, "--publish", space=space)
    space.put(f"packages/{name}/secrets/{secret}/", {"value": "ada:lovelace"})
    tool = f"pkg:{name}:{action}"
    assert space.agent_with(tool).call(tool, arguments)["status"] == "succeeded"
    assert upstream.received[0].path == path and upstream.received[0].headers["authorization"]
