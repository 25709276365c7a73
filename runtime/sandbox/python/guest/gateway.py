"""What a Python tool gets from `import gateway`."""

import json
from typing import Any

from .relay import HostError as Error
from .relay import ask

__all__ = ["Error", "call", "secrets"]


class _Secrets:
    def get(self, name: str) -> str:
        """A declared secret's value or, for a sealed one, a handle to put in a request's header."""
        return str(ask("secret", name)[0])


secrets = _Secrets()


def call(name: str, arguments: dict[str, Any] | None = None) -> Any:
    """Calls a built-in tool that the action declares."""
    return json.loads(ask("builtin", name, body=json.dumps(arguments or {}, allow_nan=False).encode())[1])
