"""What goes into the sandbox, and what comes out. Importing this loads no engine."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

RUNTIME_VERSION = "2026.10"
PACKAGE_FOLDER = "/package"
"""Where a guest finds its package's files, read-only: what `{package}` stands for."""
DATA_FOLDER = "/data"
"""A guest's scratch space, empty at the start of each call: what `{data}` stands for."""
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class Kind(StrEnum):
    JAVASCRIPT = "javascript"
    MODULE = "module"
    PYTHON = "python"
    NODE = "node"
    WASM = "wasm"


class ErrorCode(StrEnum):
    TOOL_ERROR = "tool_error"
    WALL_TIME_EXCEEDED = "wall_time_exceeded"
    CPU_EXCEEDED = "cpu_exceeded"
    MEMORY_EXCEEDED = "memory_exceeded"
    OUTPUT_EXCEEDED = "output_exceeded"
    SCRATCH_EXCEEDED = "scratch_exceeded"
    EGRESS_DENIED = "egress_denied"
    NO_RESULT = "no_result"
    INVALID_RESULT = "invalid_result"
    SECRET_MISSING = "secret_missing"
    STOPPED = "stopped"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Limits:
    wall_ms: int = 30_000
    cpu_ms: int = 10_000
    memory_mb: int = 128
    output_bytes: int = 2**20
    scratch_bytes: int = 16 * 2**20


@dataclass(frozen=True)
class Program:
    """Code to run. `digest` identifies `files`, so what is compiled from them can be cached under it."""

    kind: Kind
    digest: str
    files: Mapping[str, bytes]
    entry: str


@dataclass(frozen=True)
class Secret:
    """A secret that the package declares. Without a `value`, reading it fails and `missing` says why."""

    value: str | None = field(repr=False)
    sealed: bool = False
    missing: str = "has no value"


class BuiltinRefused(Exception):
    """Raised by `Invocation.call_builtin`. The guest sees the message."""


@dataclass(frozen=True)
class Invocation:
    program: Program
    action: str
    arguments: bytes = field(repr=False)
    """A JSON object."""
    workspace_id: str = ""
    workspace_slug: str = ""
    call_id: str = ""
    limits: Limits = Limits()
    hosts: tuple[str, ...] = ()
    secrets: Mapping[str, Secret] = field(default_factory=dict)
    hidden: tuple[str, ...] = field(default=(), repr=False)
    """Other values to redact: those of write-only arguments."""
    argv: tuple[str, ...] = field(default=(), repr=False)
    """The arguments after the program's name."""
    environment: Mapping[str, str] = field(default_factory=dict)
    text_output: bool = False
    """Standard output is text, and the result is that text as a JSON string."""
    call_builtin: Callable[[str, bytes], bytes] | None = None
    """Serves `gateway.call`: a tool's name and JSON arguments in, a JSON result out."""
    stop: threading.Event | None = None
    """Once set, the run ends promptly with `ErrorCode.STOPPED`."""


@dataclass(frozen=True)
class Failure:
    code: str
    message: str
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Usage:
    cpu_us: int = 0
    wall_us: int = 0
    peak_memory_bytes: int = 0
    network_bytes: int = 0


@dataclass(frozen=True)
class Exchange:
    """One outbound request. `status` is None if it was refused or never answered."""

    method: str
    host: str
    path: str
    status: int | None
    sent_bytes: int
    received_bytes: int
    refused: bool = False
    unanswered: bool = False
    """It was sent, at least in part, and no status came back. A request that found no connection was not sent."""

    @property
    def changes(self) -> bool:
        return self.method not in SAFE_METHODS


@dataclass(frozen=True)
class Outcome:
    """Exactly one of `result`, `input_request` (both JSON) and `failure` is set. All text is already redacted."""

    result: bytes | None = None
    input_request: bytes | None = None
    failure: Failure | None = None
    logs: str = ""
    usage: Usage = Usage()
    exchanges: tuple[Exchange, ...] = ()
    secrets_read: tuple[str, ...] = ()
    effect_unknown: bool = False
    """The run failed, and a request that may change something was sent but never answered."""


@dataclass(frozen=True)
class Problem:
    """Something wrong in a package's source."""

    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"
