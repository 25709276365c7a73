"""The log in the admin site."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet

from audit.access import access
from audit.models import Event, Log, Payload
from foundation.admin_base import ReadOnlyAdmin


@admin.register(Log)
class LogAdmin(ReadOnlyAdmin):
    list_display = ["id", "created_at"]

    def visible_to(self, person: Any) -> QuerySet[Log]:
        return access().logs(person)


@admin.register(Event)
class EventAdmin(ReadOnlyAdmin):
    list_display = ["time", "type", "actor", "call"]

    def visible_to(self, person: Any) -> QuerySet[Event]:
        return Event.objects.filter(log__in=access().logs(person))


@admin.register(Payload)
class PayloadAdmin(ReadOnlyAdmin):
    list_display = ["event_id", "event"]
    list_select_related = ["event"]
    fields = ["event", "person", "details"]

    def visible_to(self, person: Any) -> QuerySet[Payload]:
        return Payload.objects.filter(event__log__in=access().logs(person)).defer("content")
