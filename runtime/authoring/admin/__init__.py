"""The registry in the admin site."""

from runtime.authoring.admin import drafts, instances, packages, secrets, tools, versions  # noqa: F401
