"""Log lines that name the request or call that they belong to, and hold no secrets or arguments."""

import json
import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

request_id: ContextVar[str] = ContextVar("request_id", default="")

LEVELS = ("debug", "info", "warning", "error")
FORMATS = ("json", "text")

# Any other exception's message may quote a value: a row, a key, an argument or a URL.
_ABOUT_CODE = (AttributeError, ImportError, NameError, TypeError, RecursionError, ConnectionError, PermissionError)
_ABOUT_SETUP = ("ImproperlyConfigured", "TemplateDoesNotExist", "TemplateSyntaxError", "FieldError")


def configuration(level: str, form: str) -> dict[str, Any]:
    """For Django's LOGGING. Libraries stay at `warning`, since their finer levels print what they send."""
    form = form or ("text" if sys.stderr.isatty() else "json")
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"lines": {"()": Lines, "as_json": form == "json", "messages": level == "debug"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lines"}},
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "error" else "WARNING"},
        "loggers": {
            "django": {"handlers": [], "level": "ERROR"},
            "psycopg.pool": {"level": "ERROR"},
            "toolcrib": {"level": level.upper()},
        },
    }


class Lines(logging.Formatter):
    """A record's `fields`, given through `extra`, become keys of its line."""

    def __init__(self, *, as_json: bool, messages: bool) -> None:
        super().__init__()
        self._as_json, self._messages = as_json, messages

    def format(self, record: logging.LogRecord) -> str:
        head = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
        }
        given = {"request_id": request_id.get(), **getattr(record, "fields", {})}
        fields = {name: value for name, value in given.items() if value not in ("", None)}
        error = record.exc_info[1] if record.exc_info else None
        trace = {"exception": self._traceback(error)} if error else {}
        if self._as_json:
            return json.dumps(head | fields | trace)
        words = [*head.values(), *(f"{name}={value}" for name, value in fields.items())]
        return "\n".join([" ".join(words), *trace.values()])

    def _traceback(self, last: BaseException) -> str:
        chain: list[BaseException] = []
        error: BaseException | None = last
        while error is not None and error not in chain:
            chain.append(error)
            error = error.__cause__ or error.__context__
        return "\n".join("".join(traceback.format_tb(e.__traceback__)) + self._summary(e) for e in reversed(chain))

    def _summary(self, error: BaseException) -> str:
        name = type(error).__name__
        if self._messages or isinstance(error, _ABOUT_CODE) or name in _ABOUT_SETUP:
            return f"{name}: {error}"
        code = getattr(error, "sqlstate", None) or getattr(error, "errno", None)
        return f"{name} ({code})" if code else name


def _message(record: logging.LogRecord) -> str:
    if record.name == "django.request":  # Its own message has the path, which may hold an invitation's secret.
        match = getattr(getattr(record, "request", None), "resolver_match", None)
        return f"/{match.route} met a fault" if match else "A request met a fault"
    if record.name.startswith("celery.app.trace") and record.exc_info:  # Its own message quotes the exception.
        return "A task met a fault"
    return record.getMessage()
