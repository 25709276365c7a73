"""The log as a whole: its key, its state, its retention, and erasure."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from audit import integrity, privacy, proofs, selectors, signing
from audit.api.base import LogViewSet
from audit.models import Log
from audit.verify import notes
from foundation.errors import Invalid
from foundation.rest import Body


class LogKeySerializer(serializers.Serializer[Any]):
    key = serializers.CharField(help_text="A C2SP signed-note verifier key.")
    keys = serializers.ListField(child=serializers.CharField(), help_text="Every key that now signs.")


class LogStatusSerializer(serializers.Serializer[Any]):
    origin = serializers.CharField(allow_null=True)
    size = serializers.IntegerField(help_text="Sealed events.")
    checkpoint = serializers.CharField(help_text="Keep this, to check later exports against.")
    sealed_at = serializers.DateTimeField(allow_null=True)
    lag_seconds = serializers.FloatField(help_text="The age of the oldest event that waits to be sealed.")
    checked_at = serializers.DateTimeField(allow_null=True)
    alarm = serializers.CharField(allow_null=True)
    halted = serializers.BooleanField()
    failing_schedules = serializers.IntegerField()


class ConsistencySerializer(serializers.Serializer[Any]):
    old = serializers.IntegerField(min_value=1, help_text="The size of the earlier checkpoint.")
    size = serializers.IntegerField(min_value=1, required=False, help_text="Of the later one; by default, the latest.")
    proof = serializers.ListField(child=serializers.CharField(), read_only=True, help_text="RFC 6962, in base64.")
    checkpoint = serializers.CharField(read_only=True, help_text="The latest.")


class RetentionSerializer(serializers.ModelSerializer[Log]):
    class Meta:
        model = Log
        fields = ["retention_days", "legal_hold"]


class NewRetention(Body):
    retention_days = serializers.IntegerField(min_value=1, max_value=36_500, required=False)
    legal_hold = serializers.BooleanField(required=False)
    reason = serializers.CharField(max_length=2000, required=False, allow_blank=True)


class NewErasure(Body):
    person = serializers.RegexField(r"^user:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", help_text="`user:ID`.")
    reason = serializers.CharField(max_length=2000, default="", allow_blank=True)


class ErasureSerializer(serializers.Serializer[Any]):
    erased = serializers.IntegerField(help_text="Payloads.")


class TheLog(LogViewSet):
    managed = ("set_retention", "erasures")

    @extend_schema(responses=LogKeySerializer)
    @action(detail=False)
    def key(self, request: Request, **path: Any) -> Response:
        keys = list(map(str, signing.keys_of(self.reader.log.id)))
        return Response({"key": keys[0], "keys": keys})

    @extend_schema(responses=LogStatusSerializer)
    @action(detail=False)
    def status(self, request: Request, **path: Any) -> Response:
        return Response(asdict(selectors.status(self.reader.log.id)))

    @extend_schema(request=None, responses={202: None})
    @action(detail=False, methods=["post"])
    def check(self, request: Request, **path: Any) -> Response:
        """Ask for a full check. The status's `checked_at` is null until it is done."""
        integrity.ask_for_check(self.reader.log.id)
        return Response(status=202)

    @extend_schema(parameters=[ConsistencySerializer], responses=ConsistencySerializer)
    @action(detail=False)
    def consistency(self, request: Request, **path: Any) -> Response:
        """Proof that a later checkpoint extends an earlier one."""
        query = ConsistencySerializer(data=request.query_params)
        query.is_valid(raise_exception=True)
        head = selectors.head(self.reader.log.id)
        old, size = query.validated_data["old"], query.validated_data.get("size", head.size)
        if not old <= size <= head.size:
            raise Invalid(f"old can't be more than size, nor size more than the {head.size} sealed events.")
        proof = list(map(notes.encode, proofs.consistency(head.log_id, old, size)))
        return Response({"old": old, "size": size, "proof": proof, "checkpoint": head.checkpoint})

    @extend_schema(responses=RetentionSerializer)
    @action(detail=False)
    def retention(self, request: Request, **path: Any) -> Response:
        return Response(RetentionSerializer(self.reader.log).data)

    @extend_schema(request=NewRetention, responses=RetentionSerializer)
    @retention.mapping.put
    def set_retention(self, request: Request, **path: Any) -> Response:
        """What is left out stays as it is."""
        return Response(RetentionSerializer(privacy.set_retention(self.reader, **NewRetention.read(request.data))).data)

    @extend_schema(request=NewErasure, responses=ErasureSerializer)
    @action(detail=False, methods=["post"])
    def erasures(self, request: Request, **path: Any) -> Response:
        """Erase a person's data. It can't be undone."""
        body = NewErasure.read(request.data)
        person = UUID(body["person"].removeprefix("user:"))
        return Response({"erased": privacy.erase_person(self.reader, person, reason=body["reason"])})
