"""Requests and decisions in the admin site."""

from django.contrib import admin
from django.db.models import QuerySet

from foundation.admin_base import ReadOnlyAdmin
from runtime.approvals import selectors
from runtime.approvals.models import Decision, Request
from workspaces.models import User


@admin.register(Request)
class RequestAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "subject", "tool", "status", "expires_at"]
    list_filter = ["status"]

    def visible_to(self, person: User) -> QuerySet[Request]:
        return selectors.requests(person)


@admin.register(Decision)
class DecisionAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "person", "verdict", "request"]

    def visible_to(self, person: User) -> QuerySet[Decision]:
        return Decision.objects.filter(request__in=selectors.requests(person))
