"""Building programs, and running them in this process."""

import hashlib
import json

import wasmtime

from runtime.sandbox import runner
from runtime.sandbox.types import Invocation, Kind, Program
from tests.support.upstream import Upstream

ENTRIES = {"python": "main.py", "wasm": "main.wasm"}


def program(kind, files):
    """`files` is the entry's source, or a mapping that starts with the entry."""
    if not isinstance(files, dict):
        files = {ENTRIES.get(kind, "main.js"): files}
    files = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
    return Program(Kind(kind), hashlib.sha256(repr(files).encode()).hexdigest(), files, next(iter(files)))


def run(kind, files, arguments=b"{}", action="act", **options):
    arguments = arguments if isinstance(arguments, bytes) else json.dumps(arguments).encode()
    return runner.run(Invocation(program(kind, files), action, arguments, **options))


def result(*args, **options):
    outcome = run(*args, **options)
    assert outcome.failure is None, outcome
    return json.loads(outcome.result)


def failure(*args, **options):
    outcome = run(*args, **options)
    assert outcome.result is None, outcome
    return outcome.failure


def problems(kind, files):
    return [str(problem) for problem in runner.check(program(kind, files))]


def command(body, data="", extra=""):
    """A WASI command. `data` is at address 100, and `$out` writes memory to a descriptor."""
    return bytes(
        wasmtime.wat2wasm(f"""(module
      (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "fd_seek" (func $seek (param i32 i64 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "args_get" (func $args (param i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
      (import "wasi_snapshot_preview1" "path_open"
        (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
      {extra}
      (memory (export "memory") 1)
      (data (i32.const 100) "{data}")
      (func $vector (param i32 i32) (result i32)
        (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1)) (i32.const 0))
      (func $out (param i32 i32 i32)
        (drop (call $write (local.get 0) (call $vector (local.get 1) (local.get 2)) (i32.const 1) (i32.const 8))))
      (func $start (export "_start") {body}))""")
    )


def mirror(tls=None):
    """A server that answers with all that it was sent."""
    server = Upstream(tls)
    server.reply = lambda request: vars(request) | {"body": request.body.decode("latin-1")}
    return server
