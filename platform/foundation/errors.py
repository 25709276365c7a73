"""The ways in which a request is refused. Every interface shows these to its user."""

from typing import Any


class Refusal(Exception):
    """Nothing was changed, and `message` says why. `extra` is shown beside the code and the message."""

    status = 400
    code = "invalid"

    def __init__(self, message: str, *, code: str | None = None, retry_after: int | None = None, **extra: Any) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.retry_after = retry_after
        self.extra = extra

    def as_json(self) -> dict[str, Any]:
        retry = {} if self.retry_after is None else {"retry_after": self.retry_after}
        return {"code": self.code, "message": self.message, **retry, **self.extra}


class Invalid(Refusal):
    pass


class Unauthenticated(Refusal):
    status = 401
    code = "unauthenticated"


class NotPermitted(Refusal):
    status = 403
    code = "not_permitted"


class NotFound(Refusal):
    status = 404
    code = "not_found"


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooLarge(Refusal):
    status = 413
    code = "too_large"


class Overloaded(Refusal):
    status = 429
    code = "overloaded"


class DatabaseDown(Refusal):
    status = 503
    code = "service_unavailable"

    def __init__(self) -> None:
        super().__init__("The database can't be reached. Try again shortly.", retry_after=2)


class Fault(Refusal):
    status = 500
    code = "platform_fault"

    def __init__(self) -> None:
        super().__init__("The platform met a fault. Its log has the details.")
