"""Events about workspaces, members, agents and tokens."""

from audit.catalogue import EventType

WORKSPACE_CREATED = EventType("workspace.created", "A workspace was created.", ("workspace",), ("after",))
INVITATION_CREATED = EventType("invitation.created", "A person was invited.", ("invitation", "roles"), ("email",))
MEMBER_ADDED = EventType("member.added", "A person joined.", ("subject", "roles", "invitation"), ("email",))
MEMBER_CHANGED = EventType("member.changed", "A member's roles changed.", ("subject", "before", "after"))
AGENT_CREATED = EventType("agent.created", "An agent was created.", ("subject", "owner"), ("name",))
AGENT_SUSPENDED = EventType("agent.suspended", "An agent was suspended.", ("subject",))
TOKEN_CREATED = EventType(
    "token.created", "A token was issued.", ("token", "subject", "expires_at", "every_workspace"), ("name",)
)
TOKEN_REVOKED = EventType("token.revoked", "A token was revoked.", ("token", "subject"))
