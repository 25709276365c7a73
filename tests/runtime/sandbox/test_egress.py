import contextlib
import datetime
import gzip
import select
import socket
import ssl
import threading
from email import message_from_bytes

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from runtime.sandbox.net import addresses
from runtime.sandbox.types import Exchange, Limits, Secret
from tests.runtime.sandbox.support import failure, mirror, result, run

GET = "return (await fetch(input.request.params.url)).text()"


def get(url, *hosts, **options):
    return run("javascript", GET, {"url": url}, hosts=hosts, **options)


def script(server, source, **options):
    return result("javascript", f"const base = '{server.url}'; {source}", hosts=(server.host,), **options)


def test_a_request_is_made_and_recorded(server):
    source = f"return (await fetch('{server.url}/a b?token=1#x', {{method: 'POST', body: 'é'}})).text()"
    outcome = run("javascript", source, hosts=(server.host,))
    (seen,), (exchange,) = server.received, outcome.exchanges
    assert (seen.path, seen.body, seen.headers["host"]) == ("/a%20b?token=1", "é".encode(), server.host)
    assert exchange == Exchange("POST", server.host, "/a%20b", 200, 2, exchange.received_bytes)
    assert outcome.usage.network_bytes == 2 + exchange.received_bytes > 50


def test_bodies_may_be_binary_compressed_chunked_or_absent(server):
    def chunked(handler):
        handler.wfile.write(
            b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\na\r\n1\r\n"
            b"b\r\n0\r\n\r\n"
        )

    def unframed(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nold")
        handler.close_connection = True

    server.routes = {
        "/same": lambda handler: handler.send(handler.received.body),
        "/zipped": lambda handler: handler.send(gzip.compress(b"z" * 3_000_000), content_encoding="gzip"),
        "/chunked": chunked,
        "/unframed": unframed,
    }
    source = """const text = async (path, init) => (await fetch(base + path, init)).text();
    const same = await fetch(base + "/same", {method: "POST", body: new Uint8Array([0, 255, 128])});
    return [[...await same.bytes()], (await text("/zipped")).length, await text("/chunked"),
      await text("/unframed"), await text("/", {method: "HEAD"})]"""
    assert script(server, source) == [[0, 255, 128], 3_000_000, "ab", "old", ""]


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\ncut",
        b"SSH-2.0\r\n",
        b"",
        b"HTTP/1.1 200 OK\r\nx: " + b"y" * 200_000,
    ],
    ids=["cut", "not-http", "nothing", "headers"],
)
def test_a_broken_reply_is_an_error_that_the_tool_can_catch(server, reply):
    def broken(handler):
        handler.close_connection = True
        handler.wfile.write(reply)

    server.routes["/"] = broken
    assert script(server, "return fetch(base).catch((error) => error.name)") == "TypeError"


def test_a_form_is_sent_as_multipart(server):
    script(
        server,
        (
            "const body = new FormData(); body.set('a', 'é'); body.set('f', new Blob(['x']), 'n.txt'); "
            "await fetch(base, {method: 'POST', body}); return 1"
        ),
    )
    (seen,) = server.received
    parts = message_from_bytes(
        f"content-type: {seen.headers['content-type']}\r\n\r\n".encode() + seen.body
    ).get_payload()
    assert [(part.get_filename(), part.get_payload(decode=True)) for part in parts] == [
        (None, "é".encode()),
        ("n.txt", b"x"),
    ]


def test_requests_are_truly_concurrent(server):
    together = threading.Barrier(8, timeout=10)
    server.routes["/"] = lambda handler: (together.wait(), handler.send(handler.path.encode()))
    source = "return Promise.all([...Array(24).keys()].map(async (n) => (await fetch(`${base}/?${n}`)).text()))"
    assert script(server, source) == [f"/?{n}" for n in range(24)]


def test_a_signal_aborts_a_request(server):
    server.routes["/"] = server.hang
    assert (
        script(server, "return fetch(base, {signal: AbortSignal.timeout(30)}).catch((e) => e.name)") == "TimeoutError"
    )


def test_connections_are_pooled_within_a_workspace(server):
    for workspace in "aab":
        get(server.url, server.host, workspace_id=workspace)
    first, second, third = (seen.peer for seen in server.received)
    assert first == second != third


def test_a_request_that_changes_something_is_never_sent_twice(server):
    server.routes["/drop"] = lambda handler: setattr(handler, "close_connection", True)
    script(
        server,
        (
            "for (const method of ['POST', 'GET']) { await fetch(base); "
            "await fetch(base + '/drop', {method}).catch(() => {}) } return 1"
        ),
    )
    assert [seen.method for seen in server.received if seen.path == "/drop"] == ["POST", "GET", "GET"]


@pytest.mark.parametrize(("method", "unknown"), [("POST", True), ("GET", False)])
def test_being_cut_off_in_mid_request_leaves_the_effect_unknown(server, method, unknown):
    server.routes["/"] = server.hang
    source = f"await fetch('{server.url}', {{method: '{method}'}})"
    outcome = run("javascript", source, hosts=(server.host,), limits=Limits(wall_ms=150))
    assert (outcome.failure.code, outcome.effect_unknown, outcome.exchanges[0].status) == (
        "wall_time_exceeded",
        unknown,
        None,
    )


def test_a_dropped_request_may_have_had_an_effect_but_one_never_sent_had_none(server):
    server.routes["/"] = lambda handler: setattr(handler, "close_connection", True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for host, sent in [(server.host, True), (f"127.0.0.1:{deaf.getsockname()[1]}", False)]:
            outcome = run("javascript", f"await fetch('http://{host}', {{method: 'POST'}})", hosts=(host,))
            assert (outcome.failure.code, outcome.exchanges[0].unanswered) == ("tool_error", sent)
            assert outcome.effect_unknown == sent


def test_an_undeclared_host_or_port_is_refused(server, other):
    for declared in [(), (other.host,), ("127.0.0.1",)]:
        outcome = get(server.url, *declared)
        assert (outcome.failure.code, outcome.failure.line, outcome.exchanges[0].refused) == ("egress_denied", 1, True)
    assert server.received == []


def test_an_undeclared_name_is_not_even_looked_up(monkeypatch):
    asked = []
    monkeypatch.setattr(addresses, "_look_up", asked.append)
    assert get("https://data.leak.invalid/", "api.invalid").failure.code == "egress_denied"
    assert asked == []


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    "name", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "0177.0.0.1", "127.1", "[::ffff:127.0.0.1]"]
)
def test_loopback_is_refused_in_any_spelling(server, monkeypatch, scheme, name):
    monkeypatch.delenv("TOOLCRIB_EGRESS_ALLOW")
    host = f"{name}:{server.server_port}"
    failed = get(f"{scheme}://{host}/", host).failure
    assert (failed.code, "TOOLCRIB_EGRESS_ALLOW" in failed.message, server.received) == ("egress_denied", True, [])


def test_a_network_can_be_opened_to_one_workspace(server, monkeypatch):
    monkeypatch.setenv("TOOLCRIB_EGRESS_ALLOW", "ops=127.0.0.0/8")
    assert get(server.url, server.host, workspace_slug="ops").result
    assert get(server.url, server.host, workspace_slug="sales").failure.code == "egress_denied"


def test_the_address_that_was_checked_is_the_one_connected_to(server, monkeypatch):
    answers = [("127.0.0.1",)]
    monkeypatch.setattr(addresses, "_look_up", lambda name: answers.pop())
    host = f"once.invalid:{server.server_port}"
    assert get(f"http://{host}/", host).result
    assert server.received[0].headers["host"] == host


def test_a_lookup_that_hangs_ends_at_the_wall_limit(server, monkeypatch):
    monkeypatch.setattr(addresses, "_look_up", lambda name: server.closing.wait(20) and ())
    assert get("https://slow.invalid/", "slow.invalid", limits=Limits(wall_ms=80)).failure.code == "wall_time_exceeded"


def test_one_workspaces_slow_names_hold_up_no_other(server, monkeypatch):
    monkeypatch.setattr(
        addresses, "_look_up", lambda name: server.closing.wait(20) and () if "slow" in name else ("127.0.0.1",)
    )
    source = """for (let n = 0; ; n++) await fetch(`http://${n}.slow.invalid:1/`, {signal: AbortSignal.timeout(2)})
        .catch((error) => { if (error.name !== "TimeoutError") throw error })"""
    assert "too many names" in failure("javascript", source, hosts=("*.slow.invalid:1",), workspace_id="a").message
    host = f"quick.invalid:{server.server_port}"
    assert get(f"http://{host}/", host, workspace_id="b").result


def test_other_schemes_and_credentials_in_urls_are_refused(server):
    for url in ["file:///package/main.js", f"ftp://{server.host}/", f"http://a.invalid@{server.host}/"]:
        assert get(url, server.host).failure.code == "egress_denied"


def test_a_guest_cant_frame_or_address_a_request_itself(server):
    headers = "{host: 'other.invalid', 'content-length': '0', 'transfer-encoding': 'chunked'}"
    script(server, f"await fetch(base, {{method: 'POST', body: 'abc', headers: {headers}}}); return 1")
    (seen,) = server.received
    assert (seen.headers["host"], seen.body, "transfer-encoding" in seen.headers) == (server.host, b"abc", False)
    for init in [
        r"{headers: {a: 'b\r\nc: d'}}",
        "{headers: {'a b': 'c'}}",
        "{method: 'GET / HTTP/1.1'}",
        "{method: 'CONNECT'}",
    ]:
        assert script(server, f"return fetch(base, {init}).catch((error) => error.name)") == "TypeError"
    assert len(server.received) == 1


def test_each_redirect_is_checked_and_loses_its_credentials(server, other):
    server.routes["/here"] = lambda handler: handler.send(status=307, location="/away")
    server.routes["/away"] = lambda handler: handler.send(status=303, location=other.url)
    source = f"""const key = gateway.secrets.get("key"), sealed = gateway.secrets.get("sealed");
    const headers = {{authorization: "a", cookie: "c", "x-key": key, "x-coded": btoa("u:" + key),
      "x-sealed": sealed, "x-plain": "p"}};
    const response = await fetch("{server.url}/here", {{method: "POST", body: "b", headers}});
    return [response.redirected, response.url]"""
    secrets = {"key": Secret("first-secret"), "sealed": Secret("second-secret", sealed=True)}
    assert failure("javascript", source, hosts=(server.host,), secrets=secrets).code == "egress_denied"
    assert other.received == []
    assert result("javascript", source, hosts=(server.host, other.host), secrets=secrets) == [True, other.url + "/"]
    same, (across,) = server.received[-1], other.received
    assert (same.method, same.body, same.headers["x-sealed"], same.headers["authorization"]) == (
        "POST",
        b"b",
        "second-secret",
        "a",
    )
    assert (across.method, across.body) == ("GET", b"")
    assert set(across.headers) == {"host", "accept", "accept-encoding", "user-agent", "x-plain"}


def test_redirects_are_bounded_and_can_be_left_alone(server):
    server.routes["/"] = lambda handler: handler.send(status=302, location="/")
    assert "more than 10 times" in get(server.url, server.host).failure.message
    assert script(server, "return (await fetch(base, {redirect: 'manual'})).status") == 302


def test_the_number_and_size_of_requests_are_limited(server):
    many = failure("javascript", f"for (;;) await fetch('{server.url}')", hosts=(server.host,))
    large = failure(
        "javascript",
        f"await fetch('{server.url}', {{method: 'PUT', body: new Uint8Array(2 ** 24 + 1)}})",
        hosts=(server.host,),
    )
    assert (many.code, large.code, len(server.received)) == ("egress_denied", "egress_denied", 200)


def test_the_operator_sets_the_limits_on_requests(server, monkeypatch):
    monkeypatch.setenv("TOOLCRIB_MAX_REQUESTS", "6")
    monkeypatch.setenv("TOOLCRIB_MAX_BODY_BYTES", "1000")
    server.routes["/"] = lambda handler: handler.send(bytes(int(handler.path[2:])))
    for size, message in [(1, "at most 6 requests"), (1000, "at most 4,000 bytes"), (1001, "larger than 1,000 bytes")]:
        assert (
            message
            in failure("javascript", f"for (;;) await fetch('{server.url}/?{size}')", hosts=(server.host,)).message
        )


@pytest.fixture
def secure(server, tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    (tmp_path / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with mirror(context) as running:
        running.ca_bundle = str(tmp_path / "ca.pem")
        yield running


def test_https_verifies_the_certificate_and_its_name(secure, monkeypatch):
    assert "certificate verify failed" in get(secure.url, secure.host).failure.message
    monkeypatch.setenv("TOOLCRIB_EGRESS_CA_BUNDLE", secure.ca_bundle)
    by_address = f"127.0.0.1:{secure.server_port}"
    assert "mismatch" in get(f"https://{by_address}", by_address).failure.message
    source = (
        "let size = 0; for (const n of [1, 3e6]) size += (await (await fetch(base, {method: 'PUT', "
        "body: 'x'.repeat(n)})).json()).body.length; return size"
    )
    assert script(secure, source) == 3_000_001
    assert len({seen.peer for seen in secure.received}) == 1


def test_python_reaches_https_too(secure, monkeypatch):
    monkeypatch.setenv("TOOLCRIB_EGRESS_CA_BUNDLE", secure.ca_bundle)
    source = f"from urllib.request import urlopen\nprint(urlopen('{secure.url}').status)"
    assert result("python", source, hosts=(secure.host,)) == 200


def test_a_proxy_is_asked_for_the_checked_address(server, secure, monkeypatch):
    def tunnel(handler):
        handler.close_connection = True
        with socket.create_connection(("127.0.0.1", secure.server_port)) as far, contextlib.suppress(OSError):
            handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            ends = {far: handler.connection, handler.connection: far}
            while not server.closing.is_set():
                for end in select.select(list(ends), [], [], 0.02)[0]:
                    ends[end].sendall(end.recv(65536))

    target = f"127.0.0.1:{secure.server_port}"
    server.routes[target] = tunnel
    monkeypatch.setenv("TOOLCRIB_EGRESS_CA_BUNDLE", secure.ca_bundle)
    monkeypatch.setenv("TOOLCRIB_EGRESS_PROXY", f"http://me:p%40ss@{server.host}")
    assert get(secure.url, secure.host).result
    (seen,) = server.received
    assert (seen.method, seen.path, seen.headers["proxy-authorization"]) == ("CONNECT", target, "Basic bWU6cEBzcw==")
    monkeypatch.setenv("TOOLCRIB_EGRESS_NO_PROXY", "127.0.0.0/8")
    assert get(secure.url, secure.host).result
    assert len(server.received) == 1
