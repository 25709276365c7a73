"""Events about calls."""

from audit.catalogue import EventType

CALL_REQUESTED = EventType(
    "call.requested",
    "A call was admitted.",
    (
        "tool",
        "version",
        "digest",
        "descriptor",
        "grant",
        "mode",
        "person",
        "token",
        "agent",
        "turn",
        "parent",
        "purpose",
    ),
    content="The arguments, with write-only values masked.",
)
CALL_DENIED = EventType(
    "call.denied",
    "A call was refused, and no code ran.",
    ("reason", "tool", "grant", "person", "token"),
    ("name", "message"),
)
CALL_REAUTHORIZED = EventType(
    "call.reauthorized",
    "Authority changed before the call started, and another grant now covers it.",
    ("grant", "mode"),
)
CALL_STARTED = EventType("call.started", "A worker claimed the call.", ("worker",))
CALL_FINISHED = EventType(
    "call.finished",
    "The call ended. `digest` is of the code that ran, and `requests` are the requests that it made.",
    ("status", "error", "digest", "usage", "requests", "secrets"),
    ("paths",),
    content="The result or the error, and console output.",
)
CALL_PAUSED = EventType(
    "call.paused",
    "The call's code ended with a question for a person.",
    ("digest", "usage", "requests", "secrets"),
    ("paths",),
    content="Console output.",
)
CALL_REPORTED_LATE = EventType(
    "call.reported_late",
    "A worker that had been given up for lost told how its call ended. The call stays `outcome_unknown`.",
    ("status", "digest", "usage", "requests", "secrets"),
    ("paths",),
    content="The result or the error, and console output.",
)
CALL_STOP_REQUESTED = EventType("call.stop_requested", "A running call was told to stop.", ("reason",))
CALL_RESOLVED = EventType("call.resolved", "A person closed a call whose outcome was unknown.", (), ("note",))
BUDGET_CHANGED = EventType(
    "budget.changed", "A budget was set or removed.", ("budget", "agent", "tool", "before", "after")
)
WEBHOOK_CREATED = EventType("webhook.created", "A webhook was added.", ("webhook", "subject", "host"))
WEBHOOK_DELETED = EventType("webhook.deleted", "A webhook was removed.", ("webhook", "subject", "host"))
