"""Grants in the admin site."""

from django.contrib import admin
from django.db.models import QuerySet

from foundation.admin_base import ReadOnlyAdmin
from registry.grants import selectors
from registry.grants.models import Grant
from workspaces.models import User


@admin.register(Grant)
class GrantAdmin(ReadOnlyAdmin):
    list_display = ["subject", "tool", "mode", "expires_at", "revoked_at"]
    list_filter = ["mode"]

    def visible_to(self, person: User) -> QuerySet[Grant]:
        return selectors.grants(person)
