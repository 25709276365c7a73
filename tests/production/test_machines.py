"""Web, workers and beat run apart, each with a home of its own."""

import json
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import psycopg
import pytest
import urllib3
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from foundation import envfiles
from foundation.errors import Refusal
from tests.support.processes import LOOPBACK, started, toolcrib, until_ready
from tests.support.upstream import Upstream
from tests.support.workspace import Space, eventually, posting_to
from toolcrib.demo import providers
from toolcrib.demo.publishing import publish_example
from toolcrib.home import Home
from toolcrib.stack.background import free_port


class Deployment:
    def __init__(self, servers, folder, running):
        self.folder, self._running = folder, running
        self.environment = envfiles.parse(toolcrib("keys").stdout) | LOOPBACK
        self.environment |= {"DATABASE_URL": servers.application, "REDIS_URL": servers.broker}
        toolcrib("setup", "--home", folder / "setup", MIGRATION_DATABASE_URL=servers.owner, **self.environment)

    def start(self, role, *words, **environment):
        options = {"log": self.folder / "log", **self.environment, **environment}
        return self._running.enter_context(started(role, "--home", self.folder / uuid.uuid4().hex, *words, **options))

    def refused(self, *words, **environment):
        """What a command says, when it fails in a new home."""
        done = toolcrib(*words, "--home", self.folder / uuid.uuid4().hex, status=1, **self.environment | environment)
        return done.stdout + done.stderr

    def web(self, **environment):
        """The process, once a worker runs too, and the owner's client of it."""
        process = self.start("web", "--port", port := free_port(), **environment)
        until_ready(process, port)
        return process, replace(Space.saved(Home(self.folder / "setup")), url=f"http://127.0.0.1:{port}")


@pytest.fixture
def deployment(servers, tmp_path):
    with ExitStack() as running:
        yield Deployment(servers, tmp_path, running)


def test_a_web_process_and_a_worker_stop_under_load_and_no_call_fails(deployment, upstream):
    workers = [deployment.start("worker") for _ in range(2)]
    deployment.start("beat")
    (first, owner), (_, other) = deployment.web(), deployment.web()
    upstream.reply = lambda request: time.sleep(request.json()["seconds"]) or request.json()
    tool = owner.publish(posting_to(upstream))
    agent = owner.agent_with(tool)
    ways, done, stopping = [agent, replace(agent, url=other.url)], [], threading.Event()

    def keep_calling(way):
        """As a load balancer does, it turns to the other process when a connection gives no answer."""
        while not stopping.is_set():
            arguments = {"id": uuid.uuid4().hex, "seconds": 0.1}
            try:
                call = way.call(tool, arguments)
            except Refusal as refusal:
                assert (refusal.code, way) == ("unreachable", ways[0])
                call = (way := ways[1]).call(tool, arguments)
            assert call["result"] == arguments, call
            done.append(call)

    with ThreadPoolExecutor(20) as threads:
        callers = [threads.submit(keep_calling, ways[number % 2]) for number in range(12)]
        try:
            eventually(lambda: len(done) > 100)
            slow = [threads.submit(agent.call, tool, {"id": number, "seconds": 3}) for number in range(6)]
            eventually(lambda: sum(request.json()["seconds"] == 3 for request in upstream.received) == 6)
            first.terminate()
            workers[0].terminate()
            assert [first.wait(30), workers[0].wait(30)] == [0, 0]
            before = len(done)
            eventually(lambda: len(done) > before + 50)
        finally:
            stopping.set()
        assert [caller.result() for caller in callers] == [None] * 12
        assert {call.result()["status"] for call in slow} == {"succeeded"}
    assert set(Counter(request.json()["id"] for request in upstream.received).values()) == {1}
    assert len({event["data"]["worker"] for event in other.events(type="call.started")}) == 2
    eventually(lambda: other.get("audit/status/")["lag_seconds"] == 0)
    assert (deployment.folder / "log").read_text() == ""


def test_under_overload_callers_get_429_and_the_queue_stays_bounded(deployment):
    worker = deployment.start("worker")
    deployment.start("beat")
    _, owner = deployment.web(TOOLCRIB_MAX_QUEUED_CALLS="30")
    tool = owner.publish()
    agent = owner.agent_with(tool)
    worker.terminate()
    worker.wait()

    def submit():
        return agent.request("POST", "calls/?wait=0", {"tool": tool})

    refusal = eventually(lambda: (reply := submit()).status != 202 and reply)
    assert (refusal.status, refusal.json()["error"]["code"]) == (429, "overloaded")
    assert int(refusal.headers["Retry-After"]) == refusal.json()["error"]["retry_after"] > 0
    queued = len(owner.all("calls/?status=queued"))
    assert {submit().status for _ in range(50)} == {429}
    assert 30 <= queued == len(owner.all("calls/?status=queued"))
    deployment.start("worker")
    eventually(lambda: len(owner.all("calls/?status=succeeded")) == queued, 60)
    eventually(lambda: submit().status in (200, 202))


def spans_in(collector):
    batches = [ExportTraceServiceRequest.FromString(request.body) for request in collector.received]
    return [span for batch in batches for each in batch.resource_spans for span in each.scope_spans[0].spans]


def test_one_trace_runs_from_the_request_to_the_upstream_and_nothing_private_is_in_it_or_the_logs(deployment, upstream):
    trace = uuid.uuid4().hex
    with Upstream() as collector:
        collector.reply = lambda request: {}
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "TOOLCRIB_LOG_LEVEL": "info"}
        processes = [deployment.start("worker", **settings)]
        web, owner = deployment.web(**settings)
        source = f"""const key = await gateway.secrets.get("key");
            await fetch(`{upstream.url}/${{input.request.params.name}}?key=${{key}}`); return 1;"""
        tool = owner.publish(source, auth={"secrets": [{"name": "key"}]})
        owner.put("packages/demo/secrets/key/", {"value": "private-secret"})
        agent = owner.agent_with(tool, "ask")
        headers = {"traceparent": f"00-{trace}-{'1' * 16}-01", "X-Request-Id": "the-first-request"}
        call = agent.call(tool, {"name": "private-argument"}, headers=headers)
        owner.decide(call)
        assert agent.outcome(call)["result"] == 1
        for process in [web, *processes]:  # Each sends its last spans as it stops.
            process.terminate()
            process.wait()
    child_of = {span.parent_span_id.hex(): span for span in spans_in(collector) if span.trace_id.hex() == trace}
    request = child_of["1" * 16]
    run = child_of[request.span_id.hex()]
    outbound = child_of[run.span_id.hex()]
    assert [request.name, run.name, outbound.name] == ["POST /api/v1/workspaces/<slug:slug>/calls/", "run call", "GET"]
    assert upstream.received[0].headers["traceparent"] == f"00-{trace}-{outbound.span_id.hex()}-01"
    log = (deployment.folder / "log").read_text()
    [line] = [line for line in map(json.loads, log.splitlines()) if line.get("request_id") == "the-first-request"]
    assert (line["call_id"], line["trace_id"], line["status"]) == (call["id"], trace, 202)
    for private in ("private-", agent.token, owner.token):
        assert private not in log + str([request.body for request in collector.received])


def test_followups_previews_and_polls_join_the_trace_of_their_call(deployment):
    def traced(tool, arguments):
        trace = uuid.uuid4().hex
        headers = {"traceparent": f"00-{trace}-{'1' * 16}-01"}
        return trace, owner.agent_with(tool, "ask" if "pay" in tool else "allow").call(tool, arguments, headers=headers)

    with Upstream() as collector, providers.serving() as world:
        collector.reply = lambda request: {}
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        worker = deployment.start("worker", **settings)
        deployment.start("beat")
        _, owner = deployment.web(**settings)
        publish_example(owner, "refunds", {"shop_url": world.url, "shop_token": world.token})
        publish_example(owner, "paid-render", {"render_url": world.url, "render_token": world.token})
        previewed, _ = traced("pkg:refunds:pay", {"order": "A-1", "amount": 5})
        followed, question = traced("pkg:refunds:order.cancel", {"order": "A-1"})
        owner.post(f"inputs/{question['input_id']}/answer/", {"text": "Sold out."})
        polled, job = traced("pkg:paid-render:render", {"script": "A tour."})
        assert [owner.outcome(call)["status"] for call in (question, job)] == ["succeeded"] * 2
        worker.terminate()
        worker.wait()

    def names(trace):
        return sorted(
            span.name for span in spans_in(collector) if span.trace_id.hex() == trace and "/" not in span.name
        )

    assert names(previewed) == ["GET", "run call"]
    assert names(followed) == ["POST", "run call", "run call"]
    assert names(polled) == ["GET", "POST", "poll job", "run call"]


def test_behind_a_tls_proxy_pages_and_mcp_answer_to_the_public_name(deployment):
    deployment.start("worker")
    _, owner = deployment.web(TOOLCRIB_PUBLIC_URL="https://tools.example.com")
    proxied = {"Host": "tools.example.com", "X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1"}
    page = urllib3.request("GET", f"{owner.url}/accounts/login/", headers=proxied, redirect=False)
    assert page.status == 200
    assert "Secure" in page.headers["Set-Cookie"]
    assert "max-age=31536000" in page.headers["Strict-Transport-Security"]
    plain = urllib3.request("GET", f"{owner.url}/accounts/login/", redirect=False)
    assert plain.headers["Location"] == "https://tools.example.com/accounts/login/"
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = proxied | {"Accept": "application/json, text/event-stream"}
    assert owner.post("/mcp/", listing, headers=headers)["result"]["tools"]


def test_a_worker_with_other_keys_fails_calls_cleanly_and_then_will_not_start(deployment):
    other = {"TOOLCRIB_ENCRYPTION_KEYS": envfiles.parse(toolcrib("keys").stdout)["TOOLCRIB_ENCRYPTION_KEYS"]}
    deployment.start("worker", **other)
    _, owner = deployment.web()
    with_secret = owner.publish(auth={"secrets": [{"name": "token"}]})
    owner.put("packages/demo/secrets/token/", {"value": "marker-123456"})
    schema = {"type": "object", "properties": {"pin": {"type": "string", "writeOnly": True}}}
    with_hidden_argument = owner.publish(package="other", action={"inputSchema": schema})
    for tool in (with_secret, with_hidden_argument):
        call = owner.agent_with(tool).call(tool, {"pin": "marker-654321"})
        assert (call["status"], call["error"]["code"]) == ("failed", "unavailable")
        assert "TOOLCRIB_ENCRYPTION_KEYS" in call["error"]["message"]
    assert "TOOLCRIB_ENCRYPTION_KEYS" in deployment.refused("worker", **other)


def test_the_commands_that_need_beats_store_refuse_any_other(deployment):
    beats = ("--home", deployment.folder / "beat")
    deployment.start("beat", *beats)
    eventually(lambda: any((deployment.folder / "beat/checkpoints").glob("*-*")))
    for words in (["check"], ["resume", "--reason", "x"], ["export", deployment.folder / "log.zip", "--deployment"]):
        assert "where beat runs" in deployment.refused("audit", *words)
    assert "default: intact" in toolcrib("audit", "check", *beats, **deployment.environment).stdout


def test_mistaken_addresses_are_named(deployment, servers):
    wrong = servers.application.replace("//", "//nobody", 1)
    assert "MIGRATION_DATABASE_URL" in deployment.refused("backup", deployment.folder / "backup.tar")
    assert "nobody" in deployment.refused("doctor", DATABASE_URL=wrong)
    assert "REDIS_URL" in deployment.refused("doctor", REDIS_URL="valkey://127.0.0.1")
    assert "no path" in deployment.refused("mcp", TOOLCRIB_URL="http://127.0.0.1:1/mcp/", TOOLCRIB_TOKEN="any")
    with psycopg.connect(servers.owner, autocommit=True) as owner:
        owner.execute("COMMENT ON TABLE django_migrations IS NULL")  # As after an upgrade.
    assert "does not own the tables" in deployment.refused("setup")
    assert "in MIGRATION_DATABASE_URL can't be" in deployment.refused("setup", MIGRATION_DATABASE_URL=wrong)
