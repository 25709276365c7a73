"""Events about requests to people."""

from audit.catalogue import EventType

_REQUEST = ("request", "kind", "tool", "version", "digest", "person", "arguments_event", "independent", "expires_at")
_PROMPT = "The package's own question, with its followups."

APPROVAL_REQUESTED = EventType("approval.requested", "A call began to wait for approval.", _REQUEST, content=_PROMPT)
APPROVAL_DECIDED = EventType(
    "approval.decided",
    "A person approved or rejected. `status` is the request's afterwards: `pending` until its quorum is met.",
    ("request", "decision", "status"),
    ("reason",),
)
INPUT_REQUESTED = EventType("input.requested", "A call began to wait for an answer.", _REQUEST, content=_PROMPT)
INPUT_ANSWERED = EventType(
    "input.answered",
    "A person answered.",
    ("request",),
    content="The answer, unless it went into a followup's arguments.",
)
REQUEST_CLOSED = EventType("request.closed", "A request expired or was withdrawn.", ("request", "status"))
RULE_CHANGED = EventType(
    "approval_rule.changed", "An approval rule was set or removed.", ("rule", "tool", "before", "after")
)
CHANNEL_CREATED = EventType("channel.created", "A notification channel was added.", ("channel", "service"), ("name",))
CHANNEL_DELETED = EventType("channel.deleted", "A notification channel was removed.", ("channel", "service"), ("name",))
