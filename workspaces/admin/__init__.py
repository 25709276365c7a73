"""Workspaces, people and agents in the admin site, and what other apps' admin pages build on."""

from workspaces.admin import agents, bookkeeping, people  # noqa: F401
from workspaces.admin.base import ObjectPermissionAdmin, WorkspaceAdmin

__all__ = ["ObjectPermissionAdmin", "WorkspaceAdmin"]
