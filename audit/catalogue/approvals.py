"""Events about requests to people."""

from audit.catalogue import EventType

APPROVAL_REQUESTED = EventType(
    "approval.requested",
    "A call began to wait for approval.",
    ("request", "tool", "version", "digest", "arguments_event", "independent", "expires_at"),
)
APPROVAL_DECIDED = EventType("approval.decided", "A person approved or rejected.", ("request", "decision"), ("reason",))
REQUEST_CLOSED = EventType("request.closed", "A request expired or was withdrawn.", ("request", "status"))
