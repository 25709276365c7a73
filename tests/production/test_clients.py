"""The official conformance suite, the TypeScript SDKs and the Inspector."""

import http.client
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from registry.models import Tool
from tests.support.workspace import eventually

RUN = "pkg_demo_run"
TEXT = {"type": "text", "text": "Some text."}
IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
RESOURCE = {"type": "resource", "resource": {"uri": "test://notes", "mimeType": "text/plain", "text": "Notes."}}
RESULTS = {
    "test_simple_text": TEXT["text"],
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [{"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}]},
    "test_embedded_resource": {"content": [RESOURCE]},
    "test_multiple_content_types": {"content": [TEXT, IMAGE, RESOURCE]},
    "test_error_handling": None,
    "json_schema_2020_12_tool": "ok",
}
SOURCE = f"""const result = {json.dumps(RESULTS)}[input.request.action];
    if (result === null) throw new Error("This tool always fails.");
    return result;"""
STRING = {"type": "string"}
CONTACT = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": STRING}}},
    "properties": {"address": {"$ref": "#/$defs/address"}, "contactMethod": STRING, "phone": STRING, "email": STRING},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


@contextmanager
def adding_the_token(space):
    """The suite can't send a header. Everything else passes through as it is."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(http.client.HTTPConnection(urlsplit(space.url).netloc, timeout=20)) as server:
                server.request(
                    self.command, self.path, body, {**self.headers, "Authorization": f"Bearer {space.token}"}
                )
                reply = server.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                while data := reply.read1():
                    self.wfile.write(data)

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.handle_error = lambda *_: None
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}/mcp/"
        proxy.shutdown()


def not_applicable(root):
    """The patterns in the first column of the manual's table."""
    section = (root / "docs/mcp.md").read_text().partition("## Conformance")[2]
    names = re.findall(r"`([^`]+)`", "".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)))
    return re.compile("|".join(re.escape(name).replace(r"\*", ".*") for name in names))


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_the_conformance_suite_fails_only_where_the_manual_says(space, node, tmp_path, request, revision):
    schemas = {"json_schema_2020_12_tool": CONTACT}
    actions = [{"id": id, "description": id, "inputSchema": schemas.get(id, {"type": "object"})} for id in RESULTS]
    space.publish(SOURCE, actions=actions)
    agent = space.agent()
    for action in RESULTS:
        # The suite calls its tools by fixed names, which lack our prefix.
        assert Tool.objects.filter(workspace=space.row, mcp_name=f"pkg_demo_{action}").update(mcp_name=action)
        space.grant(agent, f"pkg:demo:{action}")
    with adding_the_token(agent) as url:
        options = ["--suite", "all", "--spec-version", revision, "--output-dir", str(tmp_path), "--timeout", "20000"]
        node("conformance", "server", "--url", url, *options, check=False)
    excused, passed, failed = not_applicable(request.config.rootpath), set(), {}
    for file in tmp_path.glob("*/checks.json"):
        scenario = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*$", "", file.parent.name)
        for check in json.loads(file.read_bytes()):
            if check["status"] == "SUCCESS":
                passed.add(scenario)
            elif check["status"] == "FAILURE" and not (excused.fullmatch(scenario) or excused.fullmatch(check["id"])):
                failed[scenario, check["id"]] = check.get("errorMessage")
    assert not failed, "\n".join(map(str, failed.items()))
    kinds = ("simple-text", "image", "audio", "embedded-resource", "mixed-content", "error")
    assert passed >= {"tools-list", "json-schema-2020-12", "dns-rebinding-protection"} | {
        f"tools-call-{k}" for k in kinds
    }


@pytest.fixture
def asking(space):
    """An agent whose one call its owner approves as soon as it is made."""

    def approve():
        [approval] = eventually(lambda: space.get("approvals/")["results"], 90)
        space.decide({"approval_id": approval["id"]})

    schema = {"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"]}
    agent = space.agent_with(space.publish(action={"inputSchema": schema, "outputSchema": schema}), "ask")
    with ThreadPoolExecutor() as threads:
        approving = threads.submit(approve)
        yield agent
        approving.result()


@pytest.mark.parametrize(("release", "revision"), [("1", "2025-11-25"), ("2", "2026-07-28")])
def test_the_typescript_sdk_lists_calls_and_waits_for_an_approval(node, asking, release, revision):
    seen = json.loads(node("node", "sdk.js", release, f"{asking.url}/mcp/", asking.token, RUN))
    assert (seen["revision"], seen["tools"]) == (revision, [RUN, "gateway_calls_get"])
    assert (seen["first"]["status"], seen["last"]["result"]) == ("pending_approval", {"n": 7})


def test_the_inspector_lists_calls_and_waits_for_an_approval(node, asking):
    def inspect(*words):
        server = [f"{asking.url}/mcp/", "--transport", "http", "--header", f"Authorization: Bearer {asking.token}"]
        return json.loads(node("mcp-inspector", "--cli", *server, "--method", *words))

    def call(tool, *arguments):
        return inspect("tools/call", "--tool-name", tool, "--tool-arg", *arguments)["structuredContent"]

    assert inspect("tools/list")["tools"][0]["name"] == RUN
    waiting = call(RUN, "n=7")
    assert waiting["status"] == "pending_approval"
    assert call("gateway_calls_get", f"callId={waiting['callId']}", "wait=45")["result"] == {"n": 7}
