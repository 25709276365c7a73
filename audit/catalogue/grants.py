"""Events about grants."""

from audit.catalogue import EventType

_GRANT = ("grant", "subject", "tool", "mode", "expires_at")

GRANT_CREATED = EventType("grant.created", "A tool was granted.", _GRANT)
GRANT_REVOKED = EventType("grant.revoked", "A grant was revoked.", _GRANT)
