"""A call as its caller sees it."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from runtime.calls.states import OPEN
from runtime.sandbox.types import Usage


@dataclass(frozen=True)
class Report:
    id: str
    status: str
    tool: str
    version: str = ""
    digest: str = ""
    outcome: bytes = field(default=b"", repr=False)
    """The content of its `call.finished` event: a JSON object with `result`, `error` and `logs`."""
    usage: Usage | None = None
    approval_id: str | None = None
    input_id: str | None = None

    @property
    def open(self) -> bool:
        return self.status in OPEN

    @property
    def http_status(self) -> int:
        return 202 if self.open else 200

    def to_json(self) -> bytes:
        head: dict[str, Any] = {
            "id": self.id,
            "status": self.status,
            "tool": self.tool,
            "version": self.version or None,
            "digest": self.digest or None,
            "usage": self.usage and usage_json(self.usage),
        }
        if self.approval_id:
            head["approval_id"] = self.approval_id
        if self.input_id:
            head["input_id"] = self.input_id
        # The outcome is spliced in as it was stored: a large result is not parsed again, and no number is rounded.
        return orjson.dumps(head)[:-1] + b"," + (self.outcome or outcome_json())[1:]

    def to_bytes(self) -> bytes:
        """For the broker."""
        usage = self.usage and [*vars(self.usage).values()]
        head = [self.id, self.status, self.tool, self.version, self.digest, usage, self.approval_id, self.input_id]
        return orjson.dumps(head) + b"\n" + self.outcome

    @classmethod
    def from_bytes(cls, message: bytes) -> "Report":
        head, _, outcome = message.partition(b"\n")
        call_id, status, tool, version, digest, usage, approval_id, input_id = orjson.loads(head)
        return cls(call_id, status, tool, version, digest, outcome, usage and Usage(*usage), approval_id, input_id)


def usage_json(usage: Usage) -> dict[str, float]:
    return {
        "cpu_ms": usage.cpu_us / 1000,
        "wall_ms": usage.wall_us / 1000,
        "peak_memory_bytes": usage.peak_memory_bytes,
        "network_bytes": usage.network_bytes,
    }


def outcome_json(result: bytes | None = None, error: dict[str, Any] | None = None, logs: str = "") -> bytes:
    return orjson.dumps({"result": result and orjson.Fragment(result), "error": error, "logs": logs})
