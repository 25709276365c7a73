"""The demo's outside world, on loopback: a web shop and a rendering service."""

import json
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

UNKNOWN_ORDER = "A-0000"


class Providers(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.token = secrets.token_urlsafe()
        self.refunds: defaultdict[str, list[float]] = defaultdict(list)

    def answer(self, path: list[str], body: Any) -> Any:
        match path:
            case ["orders", order] if order != UNKNOWN_ORDER:
                return {"order": order, "item": "Standing desk", "total": 480, "refunded": sum(self.refunds[order])}
            case ["orders", order, "refunds"]:
                self.refunds[order].append(body["amount"])
                return {"order": order, "refunded": body["amount"]}
            case ["orders", order, "cancellation"]:
                return {"order": order, "cancelled": True}
            case ["renders"]:
                return {"id": secrets.token_hex(4), "invoice": {"amount": 2.5, "currency": "EUR"}}
            case ["renders", render]:
                return {"state": "done", "video": {"url": f"https://videos.example.com/{render}.mp4"}}
        return None


class _Handler(BaseHTTPRequestHandler):
    server: Providers

    def do_GET(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"null")
        known = self.headers.get("Authorization") == f"Bearer {self.server.token}"
        answer = self.server.answer(self.path.strip("/").split("/"), body) if known else None
        self.send_response(401 if not known else 404 if answer is None else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serving() -> Iterator[Providers]:
    with Providers() as providers:
        threading.Thread(target=providers.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield providers
        finally:
            providers.shutdown()
