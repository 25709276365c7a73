"""Admin pages that show a person only their own workspaces."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from workspaces.admin.operations import Operations
from workspaces.models import Permission, User
from workspaces.permissions import workspaces_of, workspaces_where

BY_WORKSPACE = ("workspace", admin.RelatedOnlyFieldListFilter)
"""For `list_filter`. A plain related filter would list every workspace there is."""


class WorkspaceAdmin(Operations):
    """Shows rows of the person's workspaces: all of them, or those in which they hold `permission`."""

    workspace_path = "workspace"
    permission: Permission | None = None

    def visible_to(self, person: User) -> QuerySet[Any]:
        workspaces = workspaces_where(person, self.permission) if self.permission else workspaces_of(person)
        return self.model._default_manager.filter(**{f"{self.workspace_path}__in": workspaces})


class UnlistedAdmin(WorkspaceAdmin):
    """Reachable by a link, but left out of the menus: another page tells the same in better words."""

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {}


class ObjectPermissionAdmin(UnlistedAdmin):
    workspace_path = "content_object__workspace"
    permission = Permission.MANAGE_MEMBERS

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        holder = "user" if hasattr(self.model, "user") else "group"
        return super().get_queryset(request).select_related("content_object", "permission", holder)


def link(text: str, page: str, **query: Any) -> str:
    address = f"{reverse(f'admin:{page}')}?{urlencode(query)}"
    return format_html('<a href="{}" class="text-primary-600 dark:text-primary-500">{}</a>', address, text)


def lines(texts: Iterable[object], otherwise: str = "Nothing") -> str:
    return format_html_join("", "<div>{}</div>", ((text,) for text in texts)) or otherwise


def last_attempt(destination: Any) -> str:
    """A column for channels and webhooks, whose selectors add `last_error`."""
    return "None yet" if destination.last_error is None else destination.last_error or "Delivered"
