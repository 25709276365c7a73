"""The log over REST."""

import json
from typing import Any

import django_filters
from django.db.models import F, QuerySet
from rest_framework import generics, serializers

from audit import selectors
from audit.access import access
from audit.models import Event


class EventSerializer(serializers.ModelSerializer[Event]):
    data = serializers.SerializerMethodField()  # type: ignore[assignment]
    details = serializers.SerializerMethodField()

    class Meta:
        model = Event
        fields = ["id", "type", "time", "actor", "call", "data", "details"]

    def get_data(self, event: Event) -> dict[str, Any]:
        return dict(json.loads(event.line)["data"])

    def get_details(self, event: Any) -> dict[str, Any] | None:
        return json.loads(event.details) if event.details else None


class EventFilter(django_filters.FilterSet):
    since = django_filters.IsoDateTimeFilter("time", "gte")
    until = django_filters.IsoDateTimeFilter("time", "lt")

    class Meta:
        model = Event
        fields = ["call", "type", "actor"]


class Events(generics.ListAPIView[Event]):
    """The workspace's events, oldest first."""

    queryset = Event.objects.none()
    serializer_class = EventSerializer
    filterset_class = EventFilter
    page_order = "id"

    def get_queryset(self) -> QuerySet[Event]:
        reader = access().reader(self.request, self.kwargs["slug"])
        return selectors.events(reader).annotate(details=F("payload__details"))
