"""The commonest message, answered without the session that the SDK builds and tears down around each one.

Before revision 2026-07-28 that session costs as much as the rest of admission. Only a well-formed `tools/call` with
no extension in it is taken here, with the SDK's own checks. Everything else goes to the SDK.
"""

from dataclasses import dataclass
from typing import Any

from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.datastructures import Headers

from foundation import jsontext
from toolcrib.mcp.results import Result


@dataclass(frozen=True)
class PlainCall:
    id: int | str
    name: str
    arguments: dict[str, Any]

    @classmethod
    def of(cls, message: Any, headers: Headers) -> "PlainCall | None":
        revision = headers.get("mcp-protocol-version", "")
        accepted = {kind.strip() for kind in headers.get("accept", "").split(",")}
        if revision not in HANDSHAKE_PROTOCOL_VERSIONS or not accepted >= {"application/json", "text/event-stream"}:
            return None
        match message:
            case {"jsonrpc": "2.0", "method": "tools/call", "id": request_id, "params": {"name": str(name), **rest}}:
                arguments, meta = rest.pop("arguments", {}), rest.pop("_meta", {})
                if not isinstance(meta, dict) or meta.keys() - {"progressToken"}:
                    return None
                if len(message) == 4 and type(request_id) in (int, str) and isinstance(arguments, dict) and not rest:
                    return cls(request_id, name, arguments)
        return None

    def reply(self, result: Result) -> bytes:
        return jsontext.dumps({"jsonrpc": "2.0", "id": self.id, "result": result})
