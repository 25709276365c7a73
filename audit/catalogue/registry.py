"""Events about packages and what is published from them."""

from audit.catalogue import EventType

PACKAGE_CREATED = EventType("package.created", "A package was created.", ("package", "name", "digest", "kind", "scope"))
PACKAGE_UPDATED = EventType("package.updated", "A package's draft changed.", ("package", "name", "before", "after"))
PACKAGE_SCOPED = EventType("package.scoped", "Who may see a package changed.", ("package", "name", "before", "after"))
PACKAGE_PUBLISHED = EventType(
    "package.published",
    "A version was published. `approvers` decided on the call that published it, if a call did.",
    ("package", "name", "version", "digest", "author", "approvers", "tools"),
)
PACKAGE_REVOKED = EventType(
    "package.revoked",
    "A version was revoked. `calls` is how many were waiting or running.",
    ("package", "name", "version", "digest", "tools", "calls"),
    ("reason",),
)
PACKAGE_DISABLED = EventType("package.disabled", "A package was switched off.", ("package", "name", "calls"))
PACKAGE_ENABLED = EventType("package.enabled", "A package was switched on again.", ("package", "name"))
PACKAGE_DELETED = EventType("package.deleted", "A package was deleted. Its versions are kept.", ("package", "name"))

TEST_REQUESTED = EventType(
    "test.requested",
    "A person asked to run one action of a draft. An agent's test is a call.",
    ("test", "package", "name", "digest", "action"),
    content="The arguments, with write-only values masked.",
)
TEST_FINISHED = EventType(
    "test.finished",
    "A person's test of a draft ended. `requests` are the requests that it made.",
    ("test", "digest", "status", "error", "usage", "requests", "secrets"),
    ("paths",),
    content="The result or the error, and console output.",
)

INSTANCE_CREATED = EventType(
    "instance.created",
    "A package got another configuration.",
    ("instance", "name", "package", "addon", "version", "digest", "tools"),
    ("environment",),
)
INSTANCE_CONFIGURED = EventType(
    "instance.configured", "An instance's environment changed.", ("instance", "name"), ("before", "after")
)
INSTANCE_UPGRADED = EventType(
    "instance.upgraded",
    "An instance's tools were pointed at another version. `widened` is what was acknowledged.",
    ("instance", "name", "package", "before", "after", "digest", "author", "tools", "widened"),
)
INSTANCE_DELETED = EventType(
    "instance.deleted", "An instance was deleted, with its tools and secrets.", ("instance", "name", "tools", "secrets")
)

DESCRIPTOR_PUBLISHED = EventType(
    "descriptor.published",
    "A named tool got a publication. `in_use` says whether the tool points to it.",
    ("descriptor", "tool", "package", "version", "digest", "action", "scope", "isolated", "builtins", "in_use"),
)
TOOL_UPGRADED = EventType(
    "tool.upgraded",
    "A named tool was pointed at another of its descriptors. `widened` is what was acknowledged.",
    ("tool", "before", "after", "version", "digest", "author", "widened"),
)
TOOL_DELETED = EventType("tool.deleted", "A named tool was deleted. Its descriptors are kept.", ("tool",))

SECRET_SET = EventType(
    "secret.set", "A secret got a value, for code that reaches only `hosts`.", ("instance", "name", "hosts")
)
SECRET_CONFIRMED = EventType(
    "secret.confirmed", "A secret's value was confirmed for more hosts.", ("instance", "name", "hosts")
)
SECRET_DELETED = EventType("secret.deleted", "A secret's value was destroyed.", ("instance", "name"))
KEYS_ROTATED = EventType(
    "keys.rotated", "Stored values were encrypted again, under the newest key.", ("values", "added", "retired")
)
