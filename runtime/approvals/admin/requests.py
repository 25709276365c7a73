"""Tables that the inbox tells of in better words."""

from django.contrib import admin
from django.db.models import QuerySet

from runtime.approvals import selectors
from runtime.approvals.models import Decision, Notification, Request
from workspaces.admin.base import UnlistedAdmin
from workspaces.models import Permission, User


@admin.register(Request)
class RequestAdmin(UnlistedAdmin):
    list_display = fields = ["created_at", "subject", "tool", "status", "expires_at"]

    def visible_to(self, person: User) -> QuerySet[Request]:
        return selectors.requests(person).select_related("subject", "tool")


@admin.register(Decision)
class DecisionAdmin(UnlistedAdmin):
    list_display = fields = ["created_at", "person", "verdict", "request"]

    def visible_to(self, person: User) -> QuerySet[Decision]:
        decisions = Decision.objects.filter(request__in=selectors.requests(person))
        return decisions.select_related("person", "request__subject", "request__tool")


@admin.register(Notification)
class NotificationAdmin(UnlistedAdmin):
    workspace_path = "request__workspace"
    permission = Permission.MANAGE_WORKSPACE
    list_display = fields = ["created_at", "channel", "person", "sent_at", "attempts", "error"]
    list_select_related = ["channel", "person"]
