"""Builds programs, and plays the outside world on loopback."""

import hashlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import wasmtime

from runtime.sandbox import runner
from runtime.sandbox.types import Invocation, Kind, Program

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
      (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
      {extra}
      (memory (export "memory") 1)
      (data (i32.const 100) "{data}")
      (func $vector (param i32 i32) (result i32)
        (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1)) (i32.const 0))
      (func $out (param i32 i32 i32)
        (drop (call $write (local.get 0) (call $vector (local.get 1) (local.get 2)) (i32.const 1) (i32.const 8))))
      (func $start (export "_start") {body}))""")
    )


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes
    peer: tuple


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.request_seen = Received(self.command, self.path, headers, body, self.client_address)
        self.server.received.append(self.request_seen)
        self.server.routes.get(self.path.partition("?")[0], Handler.echo)(self)

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = do_CONNECT = answer

    def echo(self):
        seen = self.request_seen
        echoed = {
            "method": seen.method,
            "path": seen.path,
            "headers": seen.headers,
            "body": seen.body.decode("latin-1"),
        }
        self.send(json.dumps(echoed).encode(), content_type="application/json")

    def send(self, body=b"", status=200, **headers):
        self.send_response(status)
        for name, value in {"content_length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    """`routes` maps a path to a function of the handler. Any other path echoes the request."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"{'localhost' if tls else '127.0.0.1'}:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.received, self.routes = [], {}
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def hang(self, handler):
        self.closing.wait(20)
        handler.close_connection = True

    def handle_error(self, request, client_address):
        """A tool that is cut off hangs up in mid-reply."""
