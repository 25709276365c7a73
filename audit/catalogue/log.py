"""Events about the log itself."""

from audit.catalogue import EventType

_SCHEDULE = ("schedule", "before", "after")

LOG_ALARM = EventType(
    "log.alarm", "The database no longer agrees with a signed checkpoint.", ("log", "finding", "halted")
)
LOG_CLEARED = EventType("log.cleared", "A full check passed after an alarm.", ("log",))
LOG_RESUMED = EventType(
    "log.resumed",
    "After a restore, the log went on under a new origin. `checkpoint` is the last one of the old origin.",
    ("origin", "size", "previous_origin", "previous_size", "checkpoint"),
    ("reason",),
)
KEYS_CHANGED = EventType("log.keys_changed", "Other keys now sign the log.", ("before", "keys"))
RETENTION_CHANGED = EventType(
    "retention.changed", "The retention period or the legal hold changed.", ("before", "after"), ("reason",)
)
PAYLOADS_EXPIRED = EventType("payloads.expired", "Retention removed payloads.", ("count", "before", "retention_days"))
PAYLOADS_ERASED = EventType(
    "payloads.erased",
    "A person's data was erased. `schedules` have delivered files with payloads, which are out of reach.",
    ("person", "count", "schedules"),
    ("reason",),
)
PAYLOAD_READ = EventType("payload.read", "A reviewer read arguments or results.", ("events", "about", "through"))
EXPORT_REQUESTED = EventType(
    "export.requested", "An export was asked for.", ("export", "format", "payloads", "start", "since", "until")
)
EXPORT_DOWNLOADED = EventType(
    "export.downloaded", "A download of an export began.", ("export", "format", "payloads", "start", "end")
)
EXPORT_DELIVERED = EventType(
    "export.delivered",
    "A scheduled export reached its destination.",
    ("export", "schedule", "sequence", "payloads", "start", "end", "digest"),
)
EXPORT_FAILED = EventType(
    "export.failed", "A schedule began to fail. It is tried again until it succeeds.", ("schedule",), ("error",)
)
SCHEDULE_CREATED = EventType("schedule.created", "An export schedule was created.", _SCHEDULE)
SCHEDULE_CHANGED = EventType("schedule.changed", "An export schedule was changed.", _SCHEDULE)
REPORT_DOWNLOADED = EventType(
    "report.downloaded", "A report was downloaded as CSV.", ("report", "since", "until", "rows", "size")
)
REVIEW_MARKED = EventType("review.marked", "A reviewer marked grants in an access review.", ("keep", "revoke"))
REVIEW_SIGNED = EventType(
    "review.signed",
    "A reviewer signed off an access review of every grant in force. An owner is to revoke those in `revoke`.",
    ("keep", "revoke"),
    ("note",),
)
