"""The requests that a guest can make of the host, the same in every language.

A request is a JSON array, an operation's name and its arguments, with a body of bytes. The reply is a JSON object with
`value` or `error`, and a body. A guest can send anything, so nothing here trusts a request's shape.
"""

import logging
import math
import os
from collections.abc import Callable
from typing import Any, TypeVar

import orjson

from runtime.sandbox.errors import Halt, Refusal
from runtime.sandbox.session import Session
from runtime.sandbox.settings import MOST_MESSAGE_BYTES
from runtime.sandbox.types import PACKAGE_FOLDER, BuiltinRefused, ErrorCode

F = TypeVar("F", bound=Callable[..., Any])
Answer = tuple[Any, bytes]

MOST_HEAD_BYTES = 2**20

logger = logging.getLogger(__name__)


def operation(method: F) -> F:
    """Offers a method to guests. It takes the body, then the arguments, and returns a value and a body, or None."""
    method.is_operation = True  # type: ignore[attr-defined]
    return method


class Relay:
    same_in_every_call: tuple[bytes, ...] = ()
    """The starts of the requests that have no effect, and whose replies depend on nothing but the program."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.pristine = True
        """The guest has made no other request."""

    def serve(self, head: memoryview, body: memoryview) -> tuple[bytes, bytes]:
        if self.pristine and not head[:12].tobytes().startswith(self.same_in_every_call):
            self.pristine = False
        try:
            if len(head) > MOST_HEAD_BYTES or len(body) > MOST_MESSAGE_BYTES:
                self.session.fit("What the tool handed over", max(len(head), len(body)))
                raise ValueError("the arguments are too large")
            name, *arguments = orjson.loads(head)
            method = getattr(self, name)
            if not hasattr(method, "is_operation"):
                raise ValueError(f"there is no operation {name}")
            value, data = method(body.tobytes(), *arguments) or (None, b"")
            return orjson.dumps({"value": value}), data
        except Refusal as refusal:
            error = self._describe(refusal)
        except (TypeError, ValueError, LookupError, AttributeError, OverflowError) as mistake:
            error = self._describe(Refusal(f"Invalid argument: {mistake}", name="TypeError"))
        return orjson.dumps({"error": error}), b""

    def _describe(self, refusal: Refusal) -> dict[str, Any]:
        if refusal.code in tuple(ErrorCode):
            self.session.refusals.add(refusal.code)
        return {"name": refusal.name, "message": self.session.vault.sealed.text(str(refusal)), "code": refusal.code}

    @operation
    def input(self, _: bytes) -> Answer:
        """Where a script starts. Its arguments are on standard input."""
        invocation = self.session.invocation
        argv = [f"{PACKAGE_FOLDER}/{invocation.program.entry}", *invocation.argv]
        return {"argv": argv, "environment": self.session.environment}, b""

    @operation
    def secret(self, _: bytes, name: str) -> Answer:
        return self.session.vault.get(name), b""

    @operation
    def builtin(self, arguments: bytes, name: str) -> Answer:
        call = self.session.invocation.call_builtin
        if call is None:
            raise Refusal(f'This action declares no built-in tools, so it can\'t call "{name}".')
        if len(arguments) > (most := self.session.limits.output_bytes):
            raise Refusal(f"The arguments of a built-in tool can be at most {most:,} bytes, the call's output limit.")
        if not isinstance(name, str) or not isinstance(orjson.loads(arguments), dict):
            raise Refusal("gateway.call takes a tool's name and an object of arguments.", name="TypeError")
        try:
            result = call(name, arguments)
        except BuiltinRefused as refusal:
            raise Refusal(str(refusal)) from None
        except Exception:
            logger.exception("A built-in tool failed")
            raise Halt(ErrorCode.TOOL_ERROR, f'The built-in tool "{name}" failed.') from None
        self.session.meter.check()
        return None, result

    @operation
    def random(self, _: bytes, size: int) -> Answer:
        return None, os.urandom(min(size, 65536))

    @operation
    def fetch(
        self, body: bytes, key: int, method: str, url: str, headers: list[list[str]], redirect: str, *wait: float | None
    ) -> Answer | None:
        """With a last argument it goes on to `wait`, which saves a lone request a second trip to the host."""
        if not all(isinstance(text, str) for text in (method, url, redirect)):
            raise TypeError("a method and a URL are strings")
        self.session.egress.start(int(key), method, url, headers, body, redirect)
        return self.wait(b"", *wait) if wait else None

    @operation
    def cancel(self, _: bytes, key: int) -> None:
        self.session.egress.cancel(key)

    @operation
    def wait(self, _: bytes, milliseconds: float | None) -> Answer | None:
        """Waits for the next request to end. There is no value if the time ran out first."""
        ended = self.session.egress.wait(math.inf if milliseconds is None else milliseconds / 1000)
        if ended is None:
            return None
        key, response = ended
        if isinstance(response, Refusal):
            return {"key": key, "error": self._describe(response)}, b""
        return {"key": key, "response": response[:-1]}, response.body
