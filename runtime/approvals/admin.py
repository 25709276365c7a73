"""Requests and decisions in the admin site."""

from django.contrib import admin
from django.db.models import QuerySet

from foundation.admin_base import ReadOnlyAdmin
from runtime.approvals import selectors
from runtime.approvals.models import Channel, Decision, Notification, Request, Rule
from workspaces.models import Permission, User
from workspaces.permissions import permitted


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


@admin.register(Rule)
class RuleAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "quorum", "independent", "named"]

    def visible_to(self, person: User) -> QuerySet[Rule]:
        return selectors.rules(person)


@admin.register(Channel)
class ChannelAdmin(ReadOnlyAdmin):
    list_display = fields = ["name", "service", "workspace"]

    def visible_to(self, person: User) -> QuerySet[Channel]:
        return selectors.channels(person)


@admin.register(Notification)
class NotificationAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "channel", "person", "sent_at", "attempts", "error"]

    def visible_to(self, person: User) -> QuerySet[Notification]:
        managed = permitted(person, Permission.MANAGE_WORKSPACE, Request.objects.all())
        return Notification.objects.filter(request__in=managed).select_related("channel", "person")
