"""The outside world: a real HTTP server on loopback that remembers what it was sent."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes
    peer: tuple

    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.received = Received(self.command, self.path, headers, body, self.client_address)
        self.server.received.append(self.received)
        self.server.routes.get(self.path.partition("?")[0], _Handler.reply)(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_CONNECT = answer

    def reply(self):
        reply = self.server.reply(self.received)
        status, value = reply if isinstance(reply, tuple) else (200, reply)
        self.send(json.dumps(value).encode(), status, content_type="application/json")

    def send(self, body=b"", status=200, **headers):
        self.send_response(status)
        for name, value in {"content_length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


class Upstream(ThreadingHTTPServer):
    """Set `reply` to a function from a request to a JSON value, or to a status and a value.

    For any other answer, `routes` maps a path to a function of the handler.
    """

    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"{'localhost' if tls else '127.0.0.1'}:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.received, self.routes = [], {}
        self.reply = lambda request: {"echo": request.body.decode()}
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
