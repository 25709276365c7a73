"""Grants, definitions and permissions in the admin site."""

from registry.grants.admin import definitions, grants, permissions  # noqa: F401
