"""Events, their proofs, and calls' receipts."""

import json
from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from audit import proofs, receipts, selectors
from audit.api.base import LogViewSet
from audit.catalogue import all_types
from audit.models import Event
from audit.verify import notes
from foundation.errors import Conflict, Invalid
from foundation.ids import parse_id


class EventSerializer(serializers.ModelSerializer[Event]):
    index = serializers.IntegerField(allow_null=True, help_text="Its place in the log. Null until it is sealed.")
    on_behalf_of = serializers.CharField(allow_null=True, source="parsed.on_behalf_of")
    data = serializers.DictField(source="parsed.data")  # type: ignore[assignment]
    details = serializers.SerializerMethodField()
    has_content = serializers.SerializerMethodField(help_text="Whether it was written with arguments or a result.")

    class Meta:
        model = Event
        fields = ["id", "index", "type", "time", "actor", "on_behalf_of", "call", "data", "details", "has_content"]

    def get_details(self, event: Any) -> dict[str, Any] | None:
        return json.loads(event.details) if event.details else None

    def get_has_content(self, event: Event) -> bool:
        return "content_hash" in event.parsed


class WholeEventSerializer(EventSerializer):
    content = serializers.JSONField(allow_null=True, help_text="Null if it has none, or if that was removed.")

    class Meta(EventSerializer.Meta):
        fields = [*EventSerializer.Meta.fields, "content"]


class InclusionSerializer(serializers.Serializer[Any]):
    index = serializers.IntegerField()
    line = serializers.CharField(help_text="The leaf.")
    proof = serializers.ListField(child=serializers.CharField(), help_text="RFC 6962 audit path, in base64.")
    checkpoint = serializers.CharField()


class EventFilter(django_filters.FilterSet):
    type = django_filters.CharFilter(method="by_type")
    actor = django_filters.CharFilter(method="by_actor")
    since = django_filters.IsoDateTimeFilter(method="by_time")
    until = django_filters.IsoDateTimeFilter(method="by_time")

    class Meta:
        model = Event
        fields = ["call", "type", "actor"]

    def by_type(self, found: QuerySet[Event], name: str, value: str) -> QuerySet[Event]:
        if value not in all_types():  # An empty list would read as "it never happened".
            raise Invalid("type: There is no such type of event.")
        return selectors.of_type(found, value)

    def by_actor(self, found: QuerySet[Event], name: str, value: str) -> QuerySet[Event]:
        if "@" in value:
            raise Invalid("actor: The log names people as user:ID, and holds no email addresses.")
        return found.filter(actor=value)

    def by_time(self, found: QuerySet[Event], name: str, value: Any) -> QuerySet[Event]:
        return selectors.during(found, **{"since": None, "until": None, name: value})


class Events(mixins.ListModelMixin, LogViewSet):
    """The workspace's events, oldest first."""

    queryset = selectors.described(Event.objects.all())
    serializer_class = EventSerializer
    filterset_class = EventFilter
    page_order = "id"

    @extend_schema(responses=WholeEventSerializer)
    def retrieve(self, request: Request, **path: Any) -> Response:
        """One event with its arguments or result. Reading those is recorded."""
        event = self.get_object()
        payload = receipts.read_payloads(self.reader, [event], "api").get(event.id)
        event.content = json.loads(payload.content) if payload and payload.content else None
        return Response(WholeEventSerializer(event).data)

    @extend_schema(responses=InclusionSerializer)
    @action(detail=True)
    def proof(self, request: Request, **path: Any) -> Response:
        """Proof that the latest checkpoint includes the event."""
        event = self.get_object()
        if event.index is None:
            raise Conflict("This event is not sealed yet.", code="not_ready", retry_after=1)
        head = selectors.head(event.log_id)
        [path_] = proofs.inclusions(event.log_id, [event.index], head.size)
        proof = list(map(notes.encode, path_))
        return Response({"index": event.index, "line": event.line, "proof": proof, "checkpoint": head.checkpoint})


class ReceiptQuery(serializers.Serializer[Any]):
    content = serializers.BooleanField(default=True, help_text="False leaves only the arguments' and result's hashes.")


class Receipts(LogViewSet):
    @extend_schema(
        parameters=[ReceiptQuery, OpenApiParameter("id", OpenApiTypes.UUID, "path", description="The call's.")],
        responses=OpenApiTypes.OBJECT,
    )
    def retrieve(self, request: Request, **path: Any) -> Response:
        """A call's receipt, for `toolcrib verify`."""
        query = ReceiptQuery(data=request.query_params.dict())
        query.is_valid(raise_exception=True)
        return Response(receipts.make_receipt(self.reader, parse_id(path["id"], "call"), **query.validated_data))
