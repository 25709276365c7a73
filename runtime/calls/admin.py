"""Calls in the admin site."""

from django.contrib import admin
from django.db.models import QuerySet

from foundation.admin_base import ReadOnlyAdmin
from runtime.calls import selectors
from runtime.calls.models import Call
from workspaces.actors import Actor
from workspaces.models import User


@admin.register(Call)
class CallAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "subject", "tool", "status", "error_code", "cpu_us"]
    list_filter = ["status"]

    def visible_to(self, person: User) -> QuerySet[Call]:
        return selectors.calls(Actor.of(person))
