"""Events about packages and what is published from them."""

from audit.catalogue import EventType

PACKAGE_CREATED = EventType("package.created", "A package was created.", ("package", "name", "digest"))
PACKAGE_UPDATED = EventType("package.updated", "A package's draft changed.", ("package", "name", "before", "after"))
PACKAGE_PUBLISHED = EventType(
    "package.published", "A version was published.", ("package", "name", "version", "digest", "author", "tools")
)
SECRET_SET = EventType("secret.set", "A secret got a value.", ("instance", "name", "hosts"))
