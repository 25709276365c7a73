"""What a running tool meets, as its caller sees it."""

import base64
import gzip
import threading
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from runtime.sandbox import meter, runner
from runtime.sandbox.net import addresses
from runtime.sandbox.types import Limits
from runtime.sandbox.wasm import build as wasm_build
from runtime.sandbox.wasm import runtime as wasm_runtime
from tests.production.limits.trials import MIB, Boundary, boundaries, stated, succeeded, tries
from tests.runtime.sandbox import support
from tests.support.upstream import Upstream
from tests.support.workspace import eventually

ROOMY = {"memoryMb": 400}
NODE = {"kind": "node", "entry": "main.js"}
PYTHON = {"kind": "python", "entry": "main.py"}
WASM = {"kind": "wasm", "entry": "main.wasm"}
server = None


@pytest.fixture(scope="module", autouse=True)
def outside_world():
    global server
    with Upstream() as server:

        def number(handler):
            return int(handler.path.partition("?")[2])

        def redirect(handler):
            left = number(handler)
            handler.send(status=302 if left else 200, location=f"/redirect?{left - 1}")

        server.routes = {
            "/redirect": redirect,
            "/gzip": lambda handler: handler.send(gzip.compress(bytes(number(handler)), 1), content_encoding="gzip"),
            "/headers": lambda handler: handler.send(a="x" * number(handler)),
            "/sink": lambda handler: server.received.clear() or handler.send(),
        }
        yield


def caller(space, source, **keys):
    """The source gets the call's argument as `n`, and the outside world's address as `base`."""
    if "runtime" not in keys:
        source = f"const {{ n }} = input.request.params, base = '{server.url}'; {source}; return 1"
    elif keys["runtime"] == PYTHON:
        source = f"import json, os, sys\nn = json.load(sys.stdin)['n']\n{source}\nprint(1)"
    tool = space.publish(source, network={"hosts": [server.host]}, **keys)
    agent = space.agent_with(tool)
    return lambda n=0: agent.call(tool, {"n": n})


def running(source, **keys):
    def prepare(space, size):
        call = caller(space, source, **keys)
        return lambda: succeeded(call(size))

    return prepare


def base64_url(number):
    return base64.urlsafe_b64encode(number.to_bytes((number.bit_length() + 7) // 8)).decode().rstrip("=")


def importing_rsa(space, bits):
    jwk = f"{{kty: 'RSA', e: 'AQAB', n: '{base64_url(2**bits - 1)}'}}"
    algorithm = "{name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256'}"
    return running(f"await crypto.subtle.importKey('jwk', {jwk}, {algorithm}, false, ['verify'])")(space, 0)


def importing_keys(space, count):
    modulus = rsa.generate_private_key(65537, 2048).public_key().public_numbers().n
    jwk = f"{{kty: 'RSA', e: 'AQAB', n: '{base64_url(modulus)}'}}"
    algorithm = "{name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256'}"
    source = f"for (let i = 0; i < n; i++) await crypto.subtle.importKey('jwk', {jwk}, {algorithm}, false, ['verify'])"
    return running(source)(space, count)


def with_tables(tables):
    def prepare(space, size):
        module = support.command("(call $out (i32.const 1) (i32.const 100) (i32.const 1))", "1", tables(size))
        return running(base64.b64encode(module).decode(), runtime=WASM)(space, size)

    return prepare


BODY = "The body of a request or a response"
HEADERS = "The headers of a request or a response"
POST = "await fetch(base + '/sink', {method: 'POST', body: new Uint8Array(%s)})"
WRITE = "with open('/data/a', 'wb') as file:\n  for at in range(0, n, 2**20): file.write(bytes(min(2**20, n - at)))"


@boundaries(
    Boundary("`memoryMb`", running("new Uint8Array(n * 2 ** 20).fill(1)"), room=4),
    Boundary("`outputBytes`", running("return 'x'.repeat(n - 2)"), room=30),
    Boundary("`outputBytes`", running("console.log('x'.repeat(n - 1))")),
    Boundary(
        "`outputBytes`",
        running("return 'x'.repeat(n - 2)", limits=ROOMY | {"outputBytes": 16 * MIB}),
        1,
        room=30,
        far=3,
    ),
    Boundary("`scratchBytes`", running(WRITE, runtime=PYTHON)),
    Boundary("`scratchBytes`", running(WRITE, runtime=PYTHON, limits={"scratchBytes": 256 * MIB}), 1),
    Boundary("Requests of one call", running("for (let i = 0; i < n; i++) await fetch(base + '/sink')")),
    Boundary(BODY, running(POST % "n", limits=ROOMY)),
    Boundary(BODY, running("await fetch(`${base}/gzip?${n}`)")),
    Boundary("All bodies of one call", running(f"for (let i = 0; i < n; i++) {POST % MIB}"), unit=MIB),
    Boundary("Redirects of one request", running("await fetch(`${base}/redirect?${n}`)")),
    Boundary("A URL", running("await fetch((base + '/sink?').padEnd(n, 'x'))")),
    Boundary(HEADERS, running("await fetch(base + '/sink', {headers: {a: 'x'.repeat(n - 5)}})")),
    Boundary(HEADERS, running("await fetch(`${base}/headers?${n}`)"), room=200),
    Boundary("Scratch files, folders and links", running("for i in range(n): os.mkdir(f'/data/{i}')", runtime=PYTHON)),
    Boundary("Keys that a call imports", importing_keys),
    Boundary("An RSA key", importing_rsa, figure=1, least=stated("An RSA key")[0]),
)
def test_boundary(stack, boundary):
    boundary.check()


@pytest.mark.parametrize(
    ("limit", "source", "error"),
    [
        (*stated("Open files"), "kept = [open('/package/main.py') for _ in range(n - 3)]", "No file descriptors"),
        (*stated("A path in the sandbox"), "os.stat('/data'.ljust(n, '/'))", "too long"),
        (*stated("The name of a scratch file"), "os.mkdir('/data/' + 'x' * n)", "too long"),
    ],
    ids=["open files", "path", "name"],
)
def test_the_file_system_answers_as_a_system_does(space, limit, source, error):
    call = caller(space, source, runtime=PYTHON)
    succeeded(call(limit))
    assert all(error in call(size)["error"]["message"] for size in (limit + 1, limit * 10))


@boundaries(
    Boundary("A Wasm module's tables", with_tables(lambda count: "(table 1 funcref)" * count)),
    Boundary("A Wasm module's tables", with_tables(lambda size: f"(table {size} funcref)"), figure=1),
)
def test_tables(boundary):
    boundary.passes(boundary.limit)
    assert "table" in boundary.is_refused(boundary.limit + 1)


@pytest.mark.parametrize(
    ("name", "field", "source", "code"),
    [
        ("wallMs", "wall_ms", "await new Promise((done) => setTimeout(done, n))", "wall_time_exceeded"),
        ("cpuMs", "cpu_ms", "for (const end = Date.now() + n; Date.now() < end; );", "cpu_exceeded"),
    ],
    ids=["wall", "cpu"],
)
def test_a_run_ends_when_its_time_is_up(space, name, field, source, code):
    assert stated(f"`{name}`")[0] == getattr(Limits, field)
    call = caller(space, source, limits={name: 500})
    succeeded(call(50))
    ended = call(10**9)
    assert (ended["error"]["code"], "500 ms" in ended["error"]["message"]) == (code, True)
    assert ended["usage"][field] < 1000


@tries("Requests in flight")
def test_requests_past_the_limit_wait_their_turn(space, limit):
    held, release = [], threading.Event()
    server.routes["/hold"] = lambda handler: held.append(1) or (release.wait(20) and handler.send())
    call = caller(space, "await Promise.all(Array.from({length: n}, () => fetch(base + '/hold')))")
    most = []

    def watch():
        eventually(lambda: len(held) >= limit)
        time.sleep(0.3)
        most.append(len(held))
        release.set()

    threading.Thread(target=watch).start()
    succeeded(call(10 * limit))
    assert (most, len(held)) == ([limit], 10 * limit)


@tries("Name lookups under way")
def test_lookups_past_the_limit_are_refused(monkeypatch, limit):
    """In this process, whose resolver can be replaced by one that asks nobody."""
    asked, release = [], threading.Event()
    monkeypatch.setattr(addresses, "_look_up", lambda name: asked.append(name) or (release.wait(20) and ()))
    source = """for (let n = 0; ; n++) await fetch(`https://${n}.slow.invalid/`, {signal: AbortSignal.timeout(2)})
        .catch((error) => { if (error.name !== "TimeoutError") throw error })"""
    said = support.failure("javascript", source, hosts=("*.slow.invalid",)).message
    release.set()
    assert str(limit) in said and len(asked) == limit


@tries("The log that is kept with a call")
def test_a_long_log_keeps_its_start_and_its_end(space, limit):
    space.publish(f"console.log('start' + 'x'.repeat({10 * limit}) + 'end'); return 1")
    logs = space.post("packages/demo/test/", {"action": "run"})["logs"]
    assert logs.startswith("start") and logs.endswith("end\n") and limit - 100 < len(logs) <= limit


@tries("A call's error message")
def test_a_long_message_is_cut(space, limit):
    assert len(caller(space, "throw new Error('x'.repeat(n))")(10 * limit)["error"]["message"]) == limit


@tries("Compiling JavaScript or Python")
def test_compiling_source_ends_in_time(monkeypatch, limit):
    assert limit * 1000 == meter.COMPILE_LIMITS.cpu_ms
    assert runner.prepare() == {}
    monkeypatch.setattr(meter, "COMPILE_LIMITS", Limits(cpu_ms=20))
    for kind, line in (
        ("javascript", "function f{}(a) {{ return a + 1 }}\n"),
        ("python", "def f{}(a): return a + 1\n"),
    ):
        said = support.failure(kind, "".join(map(line.format, range(50_000)))).message
        assert "Compiling the source used more than 20 ms" in said


@tries("Compiling a Wasm module", "cpu seconds memory")
def test_compiling_a_module_ends_in_time(monkeypatch, tmp_path, cpu, seconds, memory):
    assert (cpu, memory) == (wasm_build.MOST_CPU_SECONDS, wasm_build.MOST_MEMORY_BYTES)
    assert seconds == wasm_runtime.MOST_COMPILE_SECONDS
    monkeypatch.setattr(wasm_runtime, "MOST_COMPILE_SECONDS", 0.001)
    [problem] = runner.check(support.program("wasm", support.command("(nop)", data=str(tmp_path))))
    assert "took longer" in problem.message
