"""What the host raises while it serves a guest."""

from runtime.sandbox.types import Failure


class Halt(Exception):
    """Ends the run. Guest code can't catch it."""

    def __init__(self, code: str, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.failure = Failure(code, message, file, line)


class Refusal(Exception):
    """Becomes an exception in the guest. If the guest doesn't catch it, the call fails with `code`."""

    def __init__(self, message: str, code: str | None = None, name: str = "Error") -> None:
        super().__init__(message)
        self.code = code
        self.name = name


class Exit(Exception):
    """The guest ended itself."""

    def __init__(self, status: int) -> None:
        self.status = status


class Trapped(Exception):
    """The guest crashed."""

    @property
    def is_stack_overflow(self) -> bool:
        """For our own runtimes, whose stack in linear memory grows down towards address zero."""
        return "call stack exhausted" in str(self) or "out of bounds memory access" in str(self)
