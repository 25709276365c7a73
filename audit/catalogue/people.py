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
WORKSPACE_CHANGED = EventType(
    "workspace.changed", "A workspace's settings or name changed.", ("before", "after"), ("before", "after")
)
INVITATION_WITHDRAWN = EventType("invitation.withdrawn", "An invitation was withdrawn.", ("invitation", "roles"))
MEMBER_REMOVED = EventType("member.removed", "A member left or was removed.", ("subject", "before"))

GROUP_CREATED = EventType("group.created", "A group was created.", ("group",), ("name",))
GROUP_CHANGED = EventType("group.changed", "A group's members changed.", ("group", "before", "after"))
GROUP_DELETED = EventType("group.deleted", "A group was deleted.", ("group",), ("name",))
_PERMISSION = ("holder", "permission", "object")
PERMISSION_GIVEN = EventType("permission.given", "A person or a group got a permission.", _PERMISSION, ("name",))
PERMISSION_REVOKED = EventType("permission.revoked", "A person or a group lost a permission.", _PERMISSION, ("name",))

SESSION_STARTED = EventType("session.started", "An agent's session began.", ("subject", "agent", "shared"), ("name",))
SESSION_ENDED = EventType("session.ended", "An agent's session was ended.", ("subject",))
TURN_OPENED = EventType("turn.opened", "A turn was opened by its sender or by a host.", ("session", "turn", "sender"))
TURN_CLOSED = EventType("turn.closed", "A turn was closed.", ("session", "turn"))

SIGNIN_SUCCEEDED = EventType("signin.succeeded", "A person signed in.", ("subject", "methods"), ("address",))
SIGNIN_FAILED = EventType(
    "signin.failed",
    "A sign-in failed. `unrecorded` counts the failures before it that got no event of their own.",
    ("subject", "method", "unrecorded"),
    ("address",),
)
SIGNIN_FLOODED = EventType(
    "signin.flooded",
    "So many sign-ins failed that the rest of this hour's are only counted.",
    ("subject",),
    ("address",),
)
SIGNIN_ENDED = EventType("signin.ended", "A person signed out.", ("subject",), ("address",))
ACCOUNT_CHANGED = EventType(
    "account.changed", "A password, a second factor or single sign-on changed.", ("subject", "change"), ("address",)
)
