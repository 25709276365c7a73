"""Approvals over REST."""

import json
from typing import Any

from django.db.models import F, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request as HttpRequest
from rest_framework.response import Response

from foundation.errors import NotPermitted
from foundation.rest import Body
from runtime.approvals import selectors, services
from runtime.approvals.models import Request, Verdict
from workspaces.api.base import WorkspaceViewSet


class ApprovalSerializer(serializers.ModelSerializer[Request]):
    call_id = serializers.UUIDField(source="about")
    caller = serializers.CharField(source="subject.ref")
    caller_name = serializers.CharField(source="subject.name")
    sender = serializers.EmailField(source="person.email", help_text="The responsible person.")
    tool = serializers.CharField(source="tool.name")
    arguments = serializers.SerializerMethodField()

    class Meta:
        model = Request
        fields = [
            *("id", "status", "call_id", "caller", "caller_name", "sender", "tool", "version", "digest", "arguments"),
            *("independent", "created_at", "expires_at", "settled_at"),
        ]

    def get_arguments(self, request: Any) -> dict[str, Any] | None:
        return json.loads(request.arguments) if request.arguments else None


class DecisionBody(Body):
    decision = serializers.ChoiceField(Verdict.choices)
    reason = serializers.CharField(max_length=2000, required=False, allow_blank=True)


class Approvals(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = ApprovalSerializer
    filterset_fields = ["status"]

    def visible(self) -> QuerySet[Request]:
        visible = selectors.requests(self.actor.person).select_related("subject", "person", "tool")
        return visible.annotate(arguments=F("arguments_event__payload__content"))

    @extend_schema(request=DecisionBody)
    @action(["POST"], detail=True)
    def decision(self, request: HttpRequest, **path: Any) -> Response:
        if not self.actor.in_person:
            raise NotPermitted("Only a person can decide.")
        services.decide(self.get_object(), **DecisionBody.read(request.data), actor=self.actor)
        return self.retrieve(request)
