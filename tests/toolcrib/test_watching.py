"""Metrics, request ids, log lines and the doctor."""

import json
import logging

import pytest
from django.conf import settings
from prometheus_client.parser import text_string_to_metric_families

from foundation import logs
from tests.support.processes import toolcrib
from tests.support.workspace import eventually


def scrape(space):
    page = space.using(settings.METRICS_TOKEN).request("GET", "/metrics", headers={"Host": "10.0.0.7:8400"})
    assert page.status == 200
    families = text_string_to_metric_families(page.data.decode())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_metrics_need_their_own_token(space):
    assert [space.using(token).request("GET", "/metrics").status for token in ("", "é", space.token)] == [401] * 3


def test_metrics_count_each_call_once(space):
    tool = space.publish("if (input.request.params.spin) for (;;); return 1;", limits={"cpuMs": 30})
    agent, asker = space.agent_with(tool), space.agent_with(tool, "ask")
    eventually(lambda: scrape(space)["toolcrib_audit_sealing_lag_seconds",] == 0)
    before = scrape(space)
    for arguments in ({}, {}, {}, {"spin": True}):
        agent.call(tool, arguments)
    asker.call(tool)

    def growth(*key):
        return scrape(space).get(key, 0) - before.get(key, 0)

    eventually(lambda: growth("toolcrib_calls_total", "cpu_exceeded", "failed") == 1)
    assert growth("toolcrib_calls_total", "", "succeeded") == 3
    assert growth("toolcrib_call_run_seconds_count") == 4
    assert growth("toolcrib_call_run_seconds_bucket", "0.025") <= 3
    assert growth("toolcrib_call_cpu_seconds_total") >= 0.03
    assert growth("toolcrib_calls_open", "pending_approval") == 1
    assert before["toolcrib_ready",] == 1


def test_every_reply_has_a_request_id(space):
    def id_of(path, **headers):
        return space.request("GET", path, headers=headers).headers["X-Request-Id"]

    assert len({id_of(path) for path in ("tools/", "calls/none/", "/mcp/", "/nowhere")}) == 4
    assert id_of("tools/", **{"X-Request-Id": "from-the-proxy"}) == "from-the-proxy"
    assert "forged" not in id_of("tools/", **{"X-Request-Id": 'x" forged="yes'})


@pytest.mark.parametrize("messages", [False, True])
def test_a_fault_is_logged_without_the_values_that_it_quotes(messages):
    value = "hunter" + "2"
    try:
        try:
            {}[value]
        except KeyError:
            int(value)
    except ValueError as error:
        record = logging.LogRecord("runtime", logging.ERROR, "", 0, "A fault", (), (ValueError, error, None))
    line = logs.Lines(as_json=True, messages=messages).format(record)
    assert (value in line) == messages
    assert all(part in json.loads(line)["exception"] for part in ("KeyError", "ValueError", "test_watching.py"))


def test_the_doctor_finds_keys_that_do_not_fit(space, stack):
    space.publish(auth={"secrets": [{"name": "key"}]})
    space.put("packages/demo/secrets/key/", {"value": "a secret value"})
    done = toolcrib("doctor", "--json", status=1, TOOLCRIB_ENCRYPTION_KEYS="A" * 43 + "=")
    verdicts = {each["text"]: each["verdict"] for each in json.loads(done.stdout)}
    assert (
        verdicts["TOOLCRIB_ENCRYPTION_KEYS can't read the stored secrets. Use the keys that wrote them."] == "problem"
    )
    assert verdicts["A worker is running."] == verdicts["The application can't alter the log."] == "ok"


def test_a_request_for_another_host_is_told_which_setting_decides(space):
    reply = space.request("GET", "/api/v1/me/", headers={"Host": "tools.example.com"})
    assert (reply.status, "TOOLCRIB_PUBLIC_URL" in reply.json()["error"]["message"]) == (400, True)
