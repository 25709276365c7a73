"""The state of one run, whatever its runtime, and the outcome that is made from it."""

import orjson

from runtime.sandbox.errors import Halt
from runtime.sandbox.meter import Meter
from runtime.sandbox.net.egress import Egress
from runtime.sandbox.system.filesystem import Filesystem
from runtime.sandbox.types import DATA_FOLDER, PACKAGE_FOLDER, ErrorCode, Failure, Invocation, Limits, Outcome
from runtime.sandbox.vault import Vault

KEPT_LOG_BYTES = 64 * 1024
MOST_MESSAGE_LENGTH = 4000


class Session:
    def __init__(self, invocation: Invocation, limits: Limits) -> None:
        self.invocation = invocation
        self.limits = limits
        self.meter = Meter(limits, invocation.stop)
        self.vault = Vault(invocation.secrets, invocation.hidden)
        self.refusals: set[str] = set()
        """The error codes that the host has given the guest, which are the only ones that it may fail with."""
        self.result: bytes | None = None
        self.input_request: bytes | None = None
        self._egress: Egress | None = None
        self._stdout = bytearray()
        self._logs = bytearray()

    @property
    def egress(self) -> Egress:
        if self._egress is None:
            self._egress = Egress(self.invocation, self.vault, self.meter)
        return self._egress

    @property
    def environment(self) -> dict[str, str]:
        return {
            "HOME": DATA_FOLDER,
            "TMPDIR": DATA_FOLDER,
            "TOOLCRIB_PACKAGE": PACKAGE_FOLDER,
            "TOOLCRIB_DATA": DATA_FOLDER,
            "TOOLCRIB_ACTION": self.invocation.action,
            "TOOLCRIB_CALL_ID": self.invocation.call_id,
            "TOOLCRIB_WORKSPACE_ID": self.invocation.workspace_id,
            **self.invocation.environment,
        }

    def filesystem(self) -> Filesystem:
        invocation = self.invocation
        return Filesystem(invocation.program, invocation.arguments, self.print, self.log, self.limits.scratch_bytes)

    def print(self, data: bytes) -> None:
        self.fit("Standard output", len(self._stdout) + len(data))
        self._stdout += data

    def log(self, data: bytes) -> None:
        self._logs += data[: self.limits.output_bytes + 1]
        self.fit("The log", len(self._logs))

    def fit(self, what: str, size: int) -> None:
        if size > self.limits.output_bytes:
            raise Halt(ErrorCode.OUTPUT_EXCEEDED, f"{what} is larger than {self.limits.output_bytes:,} bytes.")

    def exit(self, status: int) -> None:
        """Ends a run whose result is its standard output."""
        if status:
            said = self._clean(self._logs or self._stdout).strip()[-1000:]
            raise Halt(ErrorCode.TOOL_ERROR, f"The tool exited with status {status}" + (f": {said}" if said else "."))
        try:
            text = self._stdout.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise Halt(ErrorCode.INVALID_RESULT, f"Standard output is not UTF-8 at byte {error.start}.") from None
        if self.invocation.text_output:
            self.result = orjson.dumps(text)
        elif text := text.strip():
            self.result = self.checked("Standard output", text.encode())
        else:
            raise Halt(ErrorCode.NO_RESULT, "The tool printed nothing. Print its result as JSON on standard output.")

    def checked(self, what: str, document: bytes) -> bytes:
        """The document itself, not a copy made from parsed values, so that numbers keep every digit."""
        self.fit(what, len(document))
        try:
            orjson.loads(document)
        except orjson.JSONDecodeError as error:
            message = f"{what} is not valid JSON: {error.msg}, at line {error.lineno}, column {error.colno}."
            raise Halt(ErrorCode.INVALID_RESULT, message) from None
        return document

    def thrown(self, message: str, code: object, file: str | None, line: int | None) -> Halt:
        """The end of a run in which the guest didn't catch an exception."""
        known = isinstance(code, str) and code in self.refusals
        return Halt(str(code) if known else ErrorCode.TOOL_ERROR, message, file, line)

    def finish(self, failure: Failure | None) -> Outcome:
        redactor, egress, meter = self.vault.redactor, self._egress, self.meter
        if egress:
            egress.close()
        result = input_request = None
        if not failure:
            result = self.result and redactor.json(self.result)
            input_request = self.input_request and redactor.json(self.input_request)
        else:
            message = redactor.text(failure.message)[:MOST_MESSAGE_LENGTH]
            failure = Failure(
                str(failure.code), message, failure.file and redactor.text(failure.file)[:500], failure.line
            )
        exchanges = egress.exchanges() if egress else ()
        network_bytes = sum(exchange.sent_bytes + exchange.received_bytes for exchange in exchanges)
        return Outcome(
            result=result,
            input_request=input_request,
            failure=failure,
            logs=self._kept_logs() if self._logs else "",
            usage=meter.usage(network_bytes),
            exchanges=exchanges,
            secrets_read=tuple(self.vault.read),
            effect_unknown=bool(failure) and any(exchange.unanswered and exchange.changes for exchange in exchanges),
        )

    def _clean(self, stream: bytearray) -> str:
        return self.vault.redactor.text(stream.decode(errors="replace"))

    def _kept_logs(self) -> str:
        """Redacts before it cuts, so that no cut leaves half of a secret."""
        if len(self._logs) > self.limits.output_bytes:  # the limit itself cut the last write
            kept = self._clean(self._logs).encode()
            kept = kept[: max(0, len(kept) - self.vault.redactor.longest)]
        else:
            kept = self._clean(self._logs).encode()
        if len(kept) <= KEPT_LOG_BYTES:
            return kept.decode(errors="ignore")
        half = KEPT_LOG_BYTES // 2 - 32
        gap = f"\n[{len(kept) - 2 * half:,} bytes left out]\n".encode()
        return (kept[:half] + gap + kept[-half:]).decode(errors="ignore")
