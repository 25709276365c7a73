import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.sandbox.redaction import MARK, Redactor
from runtime.sandbox.types import Limits, Secret
from tests.runtime.sandbox.support import failure, result, run

VALUE = 'sk live/"é"+?>~1234'
SECRETS = {"key": Secret(VALUE), "unset": Secret(None, missing="awaits confirmation")}


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("javascript", "return gateway.secrets.get(input.request.params.name).length"),
        ("python", "import gateway, json, sys\nprint(len(gateway.secrets.get(json.load(sys.stdin)['name'])))"),
    ],
)
def test_a_guest_reads_only_declared_secrets(kind, source):
    outcome = run(kind, source, {"name": "key"}, secrets=SECRETS)
    assert (int(outcome.result), outcome.secrets_read) == (len(VALUE), ("key",))
    for name, reason in [("other", "is not declared"), ("unset", "awaits confirmation")]:
        failed = failure(kind, source, {"name": name}, secrets=SECRETS)
        assert (failed.code, reason in failed.message) == ("secret_missing", True)


@pytest.mark.parametrize(
    "spelling",
    [
        "key",
        "bytes.toBase64()",
        "bytes.toBase64({alphabet: 'base64url', omitPadding: true})",
        "bytes.toHex()",
        "bytes.toHex().toUpperCase()",
        "encodeURIComponent(key)",
        "encodeURI(key)",
        "`${new URLSearchParams({k: key})}`.slice(2)",
        "JSON.stringify(key).slice(1, -1)",
    ],
)
def test_every_spelling_is_redacted_everywhere(spelling):
    start = f"const key = gateway.secrets.get('key'), bytes = new TextEncoder().encode(key), s = `<${{{spelling}}}>`;"
    hidden = f"<{MARK}>"
    assert result("javascript", start + "return {[s]: [s]}", secrets=SECRETS) == {hidden: [hidden]}
    thrown = run("javascript", start + "console.log(s); throw new Error(s)", secrets=SECRETS)
    assert (thrown.logs, thrown.failure.message) == (hidden + "\n", hidden)
    asked = run("javascript", start + "return {ok: true, userInputRequest: {title: s}}", secrets=SECRETS)
    assert json.loads(asked.input_request) == {"title": hidden}


def test_no_choice_of_json_escapes_hides_a_secret():
    source = """import gateway\nprint('"' + "".join(f"\\\\u{ord(c):04X}" for c in gateway.secrets.get("key")) + '"')"""
    assert result("python", source, secrets=SECRETS) == MARK


def test_redaction_keeps_the_rest_of_the_json_exact():
    source = """print('{"pin": 48151623, "big": 123456789012345678901234567890, "t": "\\\\u00e9"}')"""
    outcome = run("python", source, hidden=("48151623",))
    assert outcome.result == b'{"pin": "[redacted]", "big": 123456789012345678901234567890, "t": "\\u00e9"}'


def test_no_cut_leaves_part_of_a_secret():
    secrets = {"key": Secret("QWERTYUIOPASDFGH")}
    for limit in (1000, 1007, 200_000):
        source = "const key = gateway.secrets.get('key'); for (;;) for (const c of key) process.stderr.write(c)"
        outcome = run(
            "node",
            source if limit < 2000 else source.replace("of key", "of [key]"),
            secrets=secrets,
            limits=Limits(output_bytes=limit),
        )
        assert MARK in outcome.logs
        assert not set("QWERTYUIOPASDFGH") & set(outcome.logs)


def test_the_path_of_a_secret_url_is_hidden(server):
    secrets = {"hook": Secret(f"{server.url}/services/T0/B0/abc?sig=1a2b3c"), "short": Secret(f"{server.url}/k")}
    source = (
        "await fetch(gateway.secrets.get('short') + '/x'); "
        "return (await (await fetch(gateway.secrets.get('hook'))).json()).path"
    )
    outcome = run("javascript", source, hosts=(server.host,), secrets=secrets)
    assert [exchange.path for exchange in outcome.exchanges] == [f"/{MARK}/x", f"/{MARK}"]
    assert json.loads(outcome.result) == f"{MARK}?{MARK}"


def test_a_sealed_secret_reaches_the_server_but_never_the_guest(server):
    source = f"""const key = gateway.secrets.get("key");
    const headers = {{"x-key": `Token ${{key}}`, authorization: `Basic ${{btoa("me:" + key)}}`}};
    const echoed = await (await fetch("{server.url}/?k=" + key, {{method: "POST", headers, body: key}})).text();
    return [...(key + echoed)].reverse().join("")"""
    seen_by_guest = result(
        "javascript", source, hosts=(server.host,), secrets={"key": Secret("tok-7f3a9c1e", sealed=True)}
    )[::-1]
    (seen,) = server.received
    basic = base64.b64encode(b"me:tok-7f3a9c1e").decode()
    assert (seen.headers["x-key"], seen.headers["authorization"]) == ("Token tok-7f3a9c1e", f"Basic {basic}")
    assert "tok-7f3a9c1e" not in seen.path + seen.body.decode() + seen_by_guest
    assert basic[4:] not in seen_by_guest


texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)
values = st.text(st.characters(codec="utf-8", exclude_categories=("Z", "Cc")), min_size=12, max_size=30)


@given(values, texts, texts)
def test_a_value_is_found_wherever_it_is_inside_encoded_text(value, before, after):
    redactor, whole = Redactor([value]), before + value + after
    for encoded in [
        base64.b64encode(whole.encode()).decode(),
        whole.encode().hex(),
        quote(whole),
        quote_plus(whole),
        json.dumps(whole),
    ]:
        assert MARK in redactor.text(encoded)


@given(values, texts, texts, st.booleans())
def test_redacted_json_is_json_without_the_value(value, before, after, ascii_only):
    document = json.dumps({"a": [before + value + after, 1.5, None]}, ensure_ascii=ascii_only).encode()
    text, *rest = json.loads(Redactor([value]).json(document))["a"]
    assert (MARK in text, value in text, rest) == (True, False, [1.5, None])
