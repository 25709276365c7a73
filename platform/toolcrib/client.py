"""A client of the REST API, for the command line and the demo."""

import json
import os
import re
from dataclasses import dataclass, field, replace
from typing import Any

import urllib3

from foundation.errors import Refusal
from toolcrib.home import Home

_pool = urllib3.PoolManager(maxsize=32, retries=False, timeout=urllib3.Timeout(connect=10, read=330))


@dataclass(frozen=True)
class Client:
    url: str
    token: str = field(repr=False)
    workspace: str

    @classmethod
    def configured(cls, home: str | None = None) -> "Client":
        """From TOOLCRIB_URL, TOOLCRIB_TOKEN and TOOLCRIB_WORKSPACE, and otherwise from the home folder."""
        given = {key: os.environ.get(f"TOOLCRIB_{key.upper()}", "").strip() for key in ("url", "token", "workspace")}
        found = Home.find(home)
        saved = found.read_credentials()
        url = (given["url"] or saved.get("url", "")).rstrip("/")
        # The saved token is never sent to a server other than the one that it came from.
        token = given["token"] or (saved.get("token") if url == saved.get("url") else None)
        if not url or not token:
            raise Refusal(
                f"No server is known. Run `toolcrib up`, or set TOOLCRIB_URL and TOOLCRIB_TOKEN. "
                f"(Read: {found.credentials})"
            )
        if not re.fullmatch(r"https?://[^/?#]+", url, re.IGNORECASE):
            raise Refusal("TOOLCRIB_URL must look like https://tools.example.com, with no path.")
        client = cls(url, token, given["workspace"])
        return client if client.workspace else replace(client, workspace=client.get("/api/v1/me/")["workspace"])

    @classmethod
    def saved(cls, home: Home) -> "Client":
        """The home folder's first owner, whatever the environment says."""
        saved = home.read_credentials()
        return cls(saved["url"], saved["token"], saved["workspace"])

    def using(self, token: str) -> "Client":
        return replace(self, token=token)

    def request(
        self, method: str, path: str, body: Any = None, *, headers: dict[str, str] | None = None, **options: Any
    ) -> urllib3.BaseHTTPResponse:
        """`path` is under the workspace unless it starts with a slash. A `body` that is not bytes is sent as JSON."""
        address = self.url + (path if path.startswith("/") else f"/api/v1/workspaces/{self.workspace}/{path}")
        sent = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json", **(headers or {})}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            return _pool.request(method, address, body=data, headers=sent, **options)
        except urllib3.exceptions.HTTPError as error:
            raise Refusal(f"{self.url} can't be reached. Is it running? ({error})", code="unreachable") from None

    def send(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """The reply's JSON. The server's refusal is raised."""
        response = self.request(method, path, body, **options)
        raise_refusal(response)
        return response.json() if response.data else None

    def get(self, path: str) -> Any:
        return self.send("GET", path)

    def post(self, path: str, body: Any = None, **options: Any) -> Any:
        return self.send("POST", path, {} if body is None else body, **options)

    def put(self, path: str, body: Any) -> Any:
        return self.send("PUT", path, body)

    def delete(self, path: str) -> Any:
        return self.send("DELETE", path)

    def all(self, path: str) -> list[Any]:
        """Every page of a list."""
        page = self.get(path)
        results = list(page["results"])
        while page["next"]:
            page = self.get(urllib3.util.parse_url(page["next"]).request_uri)
            results += page["results"]
        return results

    def call(self, tool: str, arguments: Any = None, **options: Any) -> Any:
        return self.post("calls/", {"tool": tool, "arguments": {} if arguments is None else arguments}, **options)


def raise_refusal(response: urllib3.BaseHTTPResponse) -> None:
    if response.status < 300:
        return
    is_ours = response.headers.get("Content-Type") == "application/json" and "error" in response.json()
    refusal = Refusal(**response.json()["error"]) if is_ours else Refusal(f"The server answered {response.status}.")
    refusal.status = response.status
    raise refusal
