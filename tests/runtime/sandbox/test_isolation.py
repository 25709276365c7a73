"""Nothing passes from one call to the next, or to one beside it."""

import gc
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from runtime.sandbox.engine import memory
from runtime.sandbox.session import Session
from runtime.sandbox.types import Limits, Secret
from tests.runtime.sandbox.support import command, result, run


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("javascript", "Object.prototype.n = ({}.n ?? 0) + 1; return {}.n"),
        ("module", "let n = 0; export default (ctx) => ctx.result(++n)"),
        (
            "node",
            "const fs = require('fs'); fs.appendFileSync('/data/n', 'x'); console.log(fs.statSync('/data/n').size)",
        ),
        ("python", "import json; json.n = getattr(json, 'n', 0) + 1; print(json.n)"),
        ("python", "with open('/data/n', 'a') as f: f.write('x'); print(f.tell())"),
        (
            "wasm",
            command(
                "(i32.store8 (i32.const 999) (i32.add (i32.load8_u (i32.const 999)) (i32.const 49))) "
                "(call $out (i32.const 1) (i32.const 999) (i32.const 1))"
            ),
        ),
    ],
    ids=["javascript", "module", "node", "python", "python-files", "wasm"],
)
def test_no_state_survives(kind, source):
    assert [result(kind, source) for _ in range(5)] == [1] * 5


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("javascript", "return Math.random()"),
        ("javascript", "return crypto.randomUUID()"),
        ("module", "const early = Math.random(); export default (ctx) => ctx.result(early)"),
        ("module", "const early = crypto.randomUUID(); export default (ctx) => ctx.result(early)"),
        ("python", "import random; print(random.random())"),
        ("python", "import uuid; print(uuid.uuid4().int)"),
        ("python", "import tempfile; print(f'\"{tempfile.mktemp()}\"')"),
    ],
)
def test_no_random_state_survives(kind, source):
    assert len({result(kind, source) for _ in range(6)}) == 6


@pytest.mark.parametrize(
    "expression",
    [
        "random.random()",
        "random.Random().random()",
        "os.urandom(9).hex()",
        "time.time_ns()",
        "sys.argv[1]",
        "os.getenv('N')",
        "dict(os.environb)[b'N'].decode()",
        "sys.stdin.read()",
        "os.fstat(0).st_size",
        "len(gateway.secrets.get('key'))",
    ],
)
def test_what_a_python_import_sees_of_one_call_is_not_kept_for_the_next(expression):
    files = {
        "main.py": "import json, early\nprint(json.dumps(early.SEEN))",
        "early.py": f"import gateway, os, random, sys, time\nSEEN = {expression}",
    }
    seen = {
        result("python", files, {"n": n}, argv=(n,), environment={"N": n}, secrets={"key": Secret("k" * 9 + n)})
        for n in ("a" * size for size in range(1, 7))
    }
    assert len(seen) == 6


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("open('/data/f', 'w').write('1')", "open('/data/f').read()"),
        ("f = open('/package/n')", "early.f.read()"),
        ("os.chdir('/data')", "int(os.getcwd() == '/data')"),
        ("print(1)", "''"),
        ("os.environ['A'] = '1'", "os.environ['A']"),
        ("random.seed(5)", "int(random.random() == random.Random(5).random())"),
        ("seen = []", "early.seen.append(0) or len(early.seen)"),
    ],
)
def test_what_a_python_import_does_holds_in_every_call(early, late):
    files = {"main.py": f"import early, os, random\nprint({late})", "early.py": f"import os, random\n{early}", "n": "1"}
    assert [result("python", files) for _ in range(6)] == [1] * 6


def test_python_imports_are_run_once_and_later_calls_are_still_their_own():
    files = {
        "main.py": "import json, random, sys, slow\nprint(json.dumps([random.random(), sys.argv[1]]))",
        "slow.py": "sum(range(3_000_000))",
    }
    first = run("python", files, argv=("",))
    later = [run("python", files, argv=(str(n),)) for n in range(4)]
    numbers, arguments = zip(*(json.loads(outcome.result) for outcome in later), strict=True)
    assert (len(set(numbers)), arguments) == (4, ("0", "1", "2", "3"))
    assert later[-1].usage.cpu_us < first.usage.cpu_us / 4


def test_a_time_read_at_the_top_level_is_the_calls_own():
    for _ in range(4):
        time.sleep(0.002)
        before = int(time.time() * 1000)
        assert result("module", "const now = Date.now(); export default (ctx) => ctx.result(now)") >= before


@pytest.mark.parametrize("pagemap", [True, False])
@pytest.mark.parametrize("step", [37 * 4096, 4096])
def test_a_reused_memory_is_exactly_its_image(monkeypatch, pagemap, step):
    if not pagemap:
        monkeypatch.setattr(memory, "_pagemap", lambda: None)
    content = bytearray(bytes(range(256)) * 2**14 + bytes(2**17))
    base = memory.Image(bytes(content[:-65536]))
    content[70_000] ^= 1
    image = memory.Image(bytes(content), base)
    for offset in range(3):
        used = memory.acquire(image)
        assert used.view.tobytes() == content
        used.grow(len(content) + 65536)
        assert used.read(len(content), 65536) == bytes(65536)
        for address in [*range(offset * 4096, len(used.view), step), len(used.view) - 1]:
            used.view[address] ^= 255
        memory.release(used)


def test_concurrent_calls_get_their_own_results_and_errors():
    sources = {
        "javascript": (
            "const {n} = input.request.params; if (n % 3 == 1) gateway.secrets.get(`s${n}`); "
            "while (n % 3 == 2) console.log(n, 'x'.repeat(99)); return n"
        ),
        "python": (
            "import gateway, json, sys\nn = json.load(sys.stdin)['n']\n"
            "if n % 3 == 1: gateway.secrets.get(f's{n}')\n"
            "while n % 3 == 2: print(n, 'x' * 99, file=sys.stderr)\nprint(n)"
        ),
    }

    def call(n):
        kind = list(sources)[n % 2]
        outcome = run(kind, sources[kind], {"n": n}, limits=Limits(output_bytes=500))
        if n % 3 == 0:
            return outcome.result == str(n).encode()
        if n % 3 == 1:
            return outcome.failure.code == "secret_missing" and f'"s{n}"' in outcome.failure.message
        return outcome.failure.code == "output_exceeded" and outcome.logs.startswith(f"{n} ")

    with ThreadPoolExecutor(32) as pool:
        assert all(pool.map(call, range(1500)))


def test_calls_beside_runaways_are_unharmed():
    runaways = ["for (;;);", "for (const all = [];;) all.push(new Uint8Array(1 << 20))", "const f = () => f() + 1; f()"]
    with ThreadPoolExecutor(8) as pool:
        bad = [
            pool.submit(run, "javascript", source, limits=Limits(cpu_ms=200, memory_mb=8)) for source in runaways * 2
        ]
        served = 0
        while not all(future.done() for future in bad):
            assert result("javascript", "return input.request.params.n", {"n": served}) == served
            served += 1
    assert [future.result().failure.code for future in bad] == ["cpu_exceeded", "memory_exceeded", "tool_error"] * 2
    assert served


def test_a_finished_run_is_freed_at_once(server):
    """Its scratch files and secrets don't wait for the cycle collector."""
    gc.collect()
    gc.disable()
    try:
        options = {"hosts": (server.host,), "secrets": {"key": Secret("a secret")}, "limits": Limits(wall_ms=100)}
        run("javascript", f"return (await fetch('{server.url}')).status", **options)
        run("javascript", "await fetch('https://undeclared.invalid')", **options)
        run("javascript", "new ArrayBuffer(2 ** 30)", **options)
        run("node", "console.log(1)", **options)
        run("python", "import time; time.sleep(9)", **options)
        run("wasm", command("(call $exit (i32.const 1))"), **options)
        assert [item.invocation.program.files for item in gc.get_objects() if type(item) is Session] == []
    finally:
        gc.enable()


ECHOES = {
    "javascript": "return {ok: true, data: input.request.params}",
    "module": "export default (ctx) => ctx.result(ctx.args)",
    "node": "console.log(JSON.stringify(JSON.parse(require('fs').readFileSync(0))))",
    "python": "import json, sys; print(json.dumps(json.load(sys.stdin)))",
}


@pytest.mark.parametrize("kind", ECHOES)
def test_json_passes_through_unharmed(kind):
    value = {
        "integers": [2**53 + 1, -(2**63) - 1, 10**40 + 1, 2**53 - 1],
        "numbers": [0.1, 1e300, 5e-324],
        "text": "a\0b \u2028 😀 עברית 日本語 \\u0041 12345678901234567890",
        "__proto__": {"": None},
    }
    assert result(kind, ECHOES[kind], json.dumps(value, ensure_ascii=False).encode()) == value


@pytest.mark.parametrize("kind", ECHOES)
@pytest.mark.parametrize("arguments", [rb'{"a": "\ud800"}', b'{"a": 1e999}'])
def test_json_that_cant_be_kept_is_refused(kind, arguments):
    outcome = run(kind, ECHOES[kind], arguments)
    assert outcome.result is None
    assert "JSON" in outcome.failure.message


def test_errors_and_logs_can_always_be_stored():
    outcome = run("javascript", r"console.log('a\0\ud800'); throw new Error('b\0\ud800' + 'x'.repeat(9999))")
    assert (outcome.logs, outcome.failure.message[:4]) == ("a\\0\ufffd\n", "b\\0\ufffd")
    assert len(outcome.failure.message) == 4000
