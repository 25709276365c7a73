"""Events about grants."""

from audit.catalogue import EventType

_GRANT = ("grant", "subject", "tool", "mode", "expires_at", "conditional", "independent")
_TERMS = ("scope", "condition")

GRANT_CREATED = EventType("grant.created", "A tool was granted.", _GRANT, _TERMS)
GRANT_REVOKED = EventType("grant.revoked", "A grant was revoked.", _GRANT, _TERMS)
DEFINITION_PUBLISHED = EventType(
    "definition.published",
    "A version of an agent's grants was published.",
    ("definition", "subject", "version"),
    ("before", "after"),
)
