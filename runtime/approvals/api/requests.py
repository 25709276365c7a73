"""Approvals and inputs."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request as HttpRequest
from rest_framework.response import Response

from foundation.rest import Body
from foundation.stored import parsed
from runtime.approvals import selectors
from runtime.approvals.models import Decision, Request, RequestKind, Verdict
from runtime.approvals.prompts import MAX_ANSWER_LENGTH
from runtime.approvals.services import requests
from workspaces.api.base import WorkspaceViewSet


class DecisionSerializer(serializers.ModelSerializer[Decision]):
    person = serializers.EmailField(source="person.email")
    decision = serializers.ChoiceField(Verdict.choices, source="verdict")
    reason = serializers.SerializerMethodField()

    class Meta:
        model = Decision
        fields = ["person", "decision", "reason", "created_at"]

    def get_reason(self, decision: Any) -> str:
        return str((parsed(decision.details) or {}).get("reason", ""))


class RequestSerializer(serializers.ModelSerializer[Request]):
    call_id = serializers.UUIDField(source="about")
    caller = serializers.CharField(source="subject.ref")
    caller_name = serializers.CharField(source="subject.name")
    sender = serializers.EmailField(source="person.email", help_text="The responsible person.")
    tool = serializers.CharField(source="tool.name")
    arguments = serializers.SerializerMethodField()
    prompt = serializers.SerializerMethodField(help_text="The package's own question. Each followup is what will run.")
    preview = serializers.SerializerMethodField(help_text="The `result` or `error` of the tool's preview.")
    quorum = serializers.IntegerField()
    decisions = DecisionSerializer(many=True)

    class Meta:
        model = Request
        fields = [
            *("id", "kind", "status", "call_id", "caller", "caller_name", "sender", "tool", "version", "digest"),
            *("arguments", "prompt", "preview", "previewing", "note", "independent", "quorum", "decisions"),
            *("created_at", "expires_at", "settled_at"),
        ]

    def get_arguments(self, request: Any) -> dict[str, Any] | None:
        return parsed(request.arguments)

    def get_prompt(self, request: Any) -> dict[str, Any] | None:
        return parsed(request.prompt)

    def get_preview(self, request: Any) -> dict[str, Any] | None:
        outcome = parsed(request.preview)
        return outcome and {"result": outcome["result"], "error": outcome["error"]}


class _Requests(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = RequestSerializer
    filterset_fields = ["status"]

    def visible(self) -> QuerySet[Request]:
        return selectors.in_full(selectors.requests(self.actor.person))

    def to_respond_to(self) -> Request:
        self.actor.only_a_person("decide or answer")
        request: Request = self.get_object()
        return request


class DecisionBody(Body):
    decision = serializers.ChoiceField(Verdict.choices)
    reason = serializers.CharField(max_length=requests.MAX_REASON_LENGTH, required=False, allow_blank=True)


class Approvals(_Requests):
    """Requests to approve a call, and packages' own approve-or-reject questions."""

    def visible(self) -> QuerySet[Request]:
        return super().visible().filter(kind=RequestKind.APPROVAL)

    @extend_schema(request=DecisionBody)
    @action(["POST"], detail=True)
    def decision(self, request: HttpRequest, **path: Any) -> Response:
        requests.decide(self.to_respond_to(), **DecisionBody.read(request.data), actor=self.actor)
        return self.retrieve(request)


class AnswerBody(Body):
    text = serializers.CharField(max_length=MAX_ANSWER_LENGTH, required=False, trim_whitespace=False)
    choice = serializers.CharField(required=False, trim_whitespace=False)
    choices = serializers.ListField(child=serializers.CharField(trim_whitespace=False), required=False, max_length=200)


class Inputs(_Requests):
    """Packages' own questions. Those that are approvals are listed there, and can be answered here too."""

    def visible(self) -> QuerySet[Request]:
        asked = super().visible().exclude(prompt_event=None)
        return asked.exclude(kind=RequestKind.APPROVAL) if self.action == "list" else asked

    @extend_schema(request=AnswerBody)
    @action(["POST"], detail=True)
    def answer(self, request: HttpRequest, **path: Any) -> Response:
        requests.answer(self.to_respond_to(), AnswerBody.read(request.data), actor=self.actor)
        return self.retrieve(request)
