import gzip
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from runtime.sandbox.types import Limits
from tests.runtime.sandbox.support import command, failure, problems, result, run

SLACK_US = 250_000
OPEN = (
    "(drop (call $open (i32.const 3) (i32.const 0) (i32.const 100) (i32.const 1) (i32.const 1) "
    "(i64.const 70) (i64.const 0) (i32.const 0) (i32.const 16)))"
)


def cases(*rows):
    return pytest.mark.parametrize(
        ("kind", "source"), rows, ids=[f"{row[0]}-{index}" for index, row in enumerate(rows)]
    )


@cases(
    ("javascript", "for (;;) try { for (;;); } catch {}"),
    ("javascript", "/(a+)+$/.test('a'.repeat(60) + '!')"),
    ("javascript", "new Array(2 ** 32 - 1).indexOf(1, 0); for (;;);"),
    ("javascript", "for (;;) await 0"),
    ("javascript", "for (const data = new Uint8Array(1 << 20);;) await crypto.subtle.digest('SHA-512', data)"),
    ("module", "for (;;); export default 1"),
    ("node", "for (;;) require('fs').existsSync('x')"),
    ("python", "while True:\n try:\n  while True: pass\n except BaseException: pass"),
    ("python", "import re; re.match('(a+)+$', 'a' * 60 + '!')"),
    ("python", {"main.py": "import spin", "spin.py": "while True: pass"}),
    ("python", "n = 9; n ** n ** 8"),
    ("wasm", command("(loop (br 0))")),
    (
        "wasm",
        command(
            "(drop (memory.grow (i32.const 8000))) (loop (memory.fill (i32.const 0) (i32.const 1) "
            "(i32.const 524000000)) (br 0))"
        ),
    ),
)
def test_computing_ends_at_the_cpu_limit(kind, source):
    outcome = run(kind, source, limits=Limits(cpu_ms=80, memory_mb=512))
    assert outcome.failure.code == "cpu_exceeded"
    assert 80_000 <= outcome.usage.cpu_us < 80_000 + SLACK_US


@cases(
    ("javascript", "await new Promise((done) => setTimeout(done, 1e9))"),
    ("javascript", "for (;;);"),
    ("node", "setInterval(() => {}, 5)"),
    ("python", "import time; time.sleep(1e6)"),
    ("python", "import select; select.select([], [], [], 1e6)"),
    ("python", "import threading; threading.Event().wait(1e6)"),
    ("python", "import asyncio; asyncio.run(asyncio.sleep(1e6))"),
    (
        "wasm",
        command(
            "(i64.store (i32.const 224) (i64.const -1)) (drop (call $poll (i32.const 200) (i32.const 300) "
            "(i32.const 1) (i32.const 8)))"
        ),
    ),
)
def test_waiting_ends_at_the_wall_limit(kind, source):
    outcome = run(kind, source, limits=Limits(wall_ms=100))
    assert outcome.failure.code == "wall_time_exceeded"
    assert 100_000 <= outcome.usage.wall_us < 100_000 + SLACK_US


@cases(
    ("javascript", "for (const all = [];;) all.push(new Uint8Array(1 << 20))"),
    ("javascript", "try { new ArrayBuffer(2 ** 30) } catch {} return 'survived'"),
    ("javascript", "for (let all = null;;) all = {all}"),
    ("node", "Buffer.alloc(2 ** 30)"),
    ("python", "all = []\nwhile True: all.append(bytearray(2**20))"),
    ("python", "try: bytes(2**30)\nexcept MemoryError: print(1)"),
    ("python", "[0] * (2**31 - 1)"),
    ("wasm", command("(loop (drop (memory.grow (i32.const 16))) (br 0))")),
)
def test_allocating_ends_at_the_memory_limit(kind, source):
    outcome = run(kind, source, limits=Limits(memory_mb=32))
    assert outcome.failure.code == "memory_exceeded"
    assert outcome.usage.peak_memory_bytes <= 32 * 2**20


def test_dead_cycles_dont_count_against_the_memory_limit():
    source = "for (let n = 0; n < 100; n++) { const a = {bytes: new Uint8Array(1 << 20)}; a.a = a } return 1"
    assert result("javascript", source, limits=Limits(memory_mb=32)) == 1


def test_a_limit_below_the_runtimes_own_size_is_a_memory_error():
    assert failure("python", "print(1)", limits=Limits(memory_mb=4)).code == "memory_exceeded"


@cases(
    ("javascript", "const f = () => f() + 1; f()"),
    ("javascript", "JSON.parse('['.repeat(1e6))"),
    ("javascript", "let a = []; for (let i = 0; i < 1e5; i++) a = [a]; return a"),
    ("python", "def f(): f()\nf()"),
    ("python", "import json; json.loads('[' * 10**6)"),
    ("wasm", command("(call $start)")),
)
def test_recursion_fails_the_call_and_not_the_thread(kind, source):
    with ThreadPoolExecutor(1) as pool:
        failed = pool.submit(failure, kind, source).result()
        assert pool.submit(result, "javascript", "return 1").result() == 1
    assert failed.code == "tool_error"
    assert "stack" in failed.message or "recursion" in failed.message


def test_ordinary_recursion_has_room():
    assert result("javascript", "const f = (n) => n && f(n - 1) + 1; return f(2000)") == 2000


def test_a_thread_with_too_small_a_stack_is_refused():
    previous = threading.stack_size(512 * 1024)
    try:
        with ThreadPoolExecutor(1) as pool:
            failed = pool.submit(failure, "javascript", "const f = () => f() + 1; f()").result()
    finally:
        threading.stack_size(previous)
    assert failed.code == "unavailable"


@cases(
    ("javascript", "for (;;) console.log('x'.repeat(999))"),
    ("javascript", "return 'x'.repeat(200_000)"),
    ("javascript", "return 'x'.repeat(34e6)"),
    ("node", "for (;;) try { process.stdout.write('x'.repeat(999)) } catch {}"),
    ("python", "while True: print('x' * 999)"),
    ("python", "import sys\nwhile True: print('x' * 999, file=sys.stderr)"),
    ("wasm", command("(loop (call $out (i32.const 1) (i32.const 0) (i32.const 999)) (br 0))")),
)
def test_a_flood_ends_at_the_output_limit(kind, source):
    outcome = run(kind, source, limits=Limits(output_bytes=100_000, memory_mb=256))
    assert outcome.failure.code == "output_exceeded"
    assert len(outcome.logs) <= 64 * 1024


@cases(
    ("python", "f = open('/data/x', 'wb')\nwhile True: f.write(bytes(9999))"),
    ("python", "f = open('/data/x', 'wb', 0); f.seek(2**34); f.write(b'x')"),
    ("python", "open('/data/x', 'wb').truncate(2**34)"),
    ("python", "import os\nfor n in range(9999): os.mkdir(f'/data/{n}')"),
    (
        "python",
        (
            "import tempfile\nkept = [f.write(bytes(60000)) and f for f in "
            "[tempfile.TemporaryFile(buffering=0) for _ in 'ab']]"
        ),
    ),
    ("node", "for (let n = 0; ; n++) require('fs').writeFileSync(`/tmp/${n}`, '')"),
    (
        "wasm",
        command(
            (
                f"{OPEN} (drop (call $seek (i32.load (i32.const 16)) (i64.const 0x400000000) (i32.const 0) "
                "(i32.const 24))) (call $out (i32.load (i32.const 16)) (i32.const 0) (i32.const 1))"
            ),
            data="x",
        ),
    ),
)
def test_scratch_has_a_quota(kind, source):
    assert failure(kind, source, limits=Limits(scratch_bytes=100_000)).code == "scratch_exceeded"


def test_the_scratch_quota_is_exact_and_deleting_frees_it():
    source = (
        "import os, sys\nfor _ in range(3):\n"
        "  with open('/data/x', 'wb') as f: f.write(bytes(int(sys.argv[1])))\n"
        "  os.remove('/data/x')\nprint(1)"
    )
    assert result("python", source, argv=("1000",), limits=Limits(scratch_bytes=1000)) == 1
    assert failure("python", source, argv=("1001",), limits=Limits(scratch_bytes=1000)).code == "scratch_exceeded"


def test_a_server_that_drips_ends_at_the_wall_limit(server):
    def drip(handler):
        handler.send(content_length=10**6)
        while not server.closing.wait(0.01):
            handler.wfile.write(b"x")

    server.routes["/"] = drip
    outcome = run("javascript", f"await fetch('{server.url}')", hosts=(server.host,), limits=Limits(wall_ms=150))
    assert outcome.failure.code == "wall_time_exceeded"
    assert outcome.usage.wall_us < 150_000 + SLACK_US


def test_a_compression_bomb_is_cut_off(server):
    bomb = gzip.compress(bytes(2**24)) * 64
    server.routes["/"] = lambda handler: handler.send(bomb, content_encoding="gzip")
    outcome = run("javascript", f"await fetch('{server.url}')", hosts=(server.host,))
    assert (outcome.failure.code, "larger than 16,777,216 bytes" in outcome.failure.message) == ("egress_denied", True)
    assert outcome.usage.cpu_us < SLACK_US


def test_the_operators_ceiling_beats_the_manifest(monkeypatch):
    monkeypatch.setenv("TOOLCRIB_MAX_CPU_MS", "30")
    assert "30 ms" in failure("javascript", "for (;;);", limits=Limits(cpu_ms=60_000)).message


@cases(
    ("javascript", "for (;;);"),
    ("javascript", "await new Promise((r) => setTimeout(r, 1e9))"),
    ("python", "import time; time.sleep(99)"),
)
def test_a_run_can_be_stopped(kind, source):
    stop = threading.Event()
    threading.Timer(0.05, stop.set).start()
    outcome = run(kind, source, stop=stop)
    assert outcome.failure.code == "stopped"
    assert outcome.usage.wall_us < 1_000_000


def test_compiling_is_not_charged_to_the_call():
    source = "".join(
        f"function f{n}(a) {{ return [a, {n}, {time.time()}].map((x) => x + 1) }}\n" for n in range(20_000)
    )
    assert problems("javascript", source) == []
    assert result("javascript", source + "return 1", limits=Limits(cpu_ms=30)) == 1
