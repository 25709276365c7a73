"""Making and reading calls.

The two routes that wait are coroutines, which `toolcrib.front` runs on the event loop. They authenticate as part of
admission, so that an ordinary call costs no query of its own for that.
"""

import re
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from foundation import jsontext
from foundation.errors import Invalid
from foundation.rest import Body, on_event_loop
from runtime.calls import selectors, waiting
from runtime.calls.admission import Submission
from runtime.calls.models import Call
from runtime.calls.reports import Report
from runtime.calls.services.calls import cancel, close_unknown, record_reading
from runtime.calls.states import Status
from workspaces import credentials
from workspaces.api.base import WorkspaceViewSet

_IDEMPOTENCY_KEY = re.compile(r"[ -~]{0,255}")


class UsageSerializer(serializers.Serializer[Any]):
    cpu_ms = serializers.FloatField()
    wall_ms = serializers.FloatField()
    peak_memory_bytes = serializers.IntegerField()
    network_bytes = serializers.IntegerField()


class FailureSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()
    file = serializers.CharField(required=False)
    line = serializers.IntegerField(required=False)


class CallSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    status = serializers.ChoiceField(Status.choices)
    tool = serializers.CharField()
    version = serializers.CharField(allow_null=True)
    digest = serializers.CharField(allow_null=True)
    usage = UsageSerializer(allow_null=True)
    approval_id = serializers.UUIDField(required=False)
    input_id = serializers.UUIDField(required=False)
    result = serializers.JSONField(allow_null=True)
    error = FailureSerializer(allow_null=True)
    logs = serializers.CharField(allow_blank=True)

    def to_representation(self, instance: Call) -> Any:
        return jsontext.loads(selectors.report(instance).to_json())


class NewCall(Body):
    tool = serializers.CharField()
    arguments = serializers.DictField(default=dict)


class Closing(Body):
    note = serializers.CharField(max_length=2000)


def _wait_parameter(default: int) -> OpenApiParameter:
    return OpenApiParameter("wait", float, default=default, description=f"Seconds to wait, at most {waiting.MAX_WAIT}.")


def _seconds(request: HttpRequest, default: float) -> float:
    text = request.GET.get("wait") if request.META["QUERY_STRING"] else None
    if text is None:
        return default
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        raise Invalid("wait: Give a number of seconds.")
    return min(float(text), waiting.MAX_WAIT)


def _token(request: HttpRequest) -> str:
    return credentials.from_header(request.META.get("HTTP_AUTHORIZATION", ""))


def _reply(report: Report) -> HttpResponse:
    return HttpResponse(report.to_json(), "application/json", status=report.http_status)


class Calls(WorkspaceViewSet):
    serializer_class = CallSerializer
    filterset_fields = ["status"]

    def visible(self) -> QuerySet[Call]:
        return selectors.with_reports(selectors.calls(self.actor), outcomes=False)

    def list(self, request: Request, **path: Any) -> Response:
        """Calls without their results, newest first."""
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset()))
        return self.get_paginated_response(CallSerializer(page, many=True).data)

    @extend_schema(
        request=NewCall,
        responses={200: CallSerializer, 202: CallSerializer},
        parameters=[_wait_parameter(waiting.DEFAULT_WAIT), OpenApiParameter("Idempotency-Key", str, "header")],
    )
    @on_event_loop
    async def create(self, request: HttpRequest, slug: str) -> HttpResponse:
        """Call a tool, and wait until the call ends (200), or needs a person or more time (202)."""
        token = _token(request)
        body = jsontext.loads(request.body)
        if not (isinstance(body, dict) and isinstance(body.get("tool"), str) and body.keys() <= {"tool", "arguments"}):
            body = NewCall.read(body)  # Slower than the test above, but it says what is wrong.
        key = request.META.get("HTTP_IDEMPOTENCY_KEY", "")
        if not _IDEMPOTENCY_KEY.fullmatch(key):
            raise Invalid("Idempotency-Key: Use at most 255 printable ASCII characters.")
        submission = Submission(token, slug, body["tool"], body.get("arguments", {}), key)
        return _reply(await waiting.call(submission, _seconds(request, waiting.DEFAULT_WAIT)))

    @extend_schema(responses={200: CallSerializer, 202: CallSerializer}, parameters=[_wait_parameter(0)])
    @on_event_loop
    async def retrieve(self, request: HttpRequest, slug: str, id: str) -> HttpResponse:
        """The call, as soon as it ends or has a new question for people, or when the time is up."""
        return _reply(await waiting.fetch(_token(request), slug, id, _seconds(request, 0)))

    @extend_schema(request=None, responses={200: CallSerializer, 202: CallSerializer})
    @action(["POST"], detail=True)
    def cancel(self, request: Request, **path: Any) -> HttpResponse:
        """End a call that waits (200), or tell a running one to stop (202)."""
        call = self.get_object()
        cancel(call, actor=self.actor)
        return _reply(selectors.report_of(call.id))

    @extend_schema(request=Closing)
    @action(["POST"], detail=True)
    def resolve(self, request: Request, **path: Any) -> HttpResponse:
        """Close a call whose outcome is unknown, with a note of what you found."""
        call = self.get_object()
        close_unknown(call, **Closing.read(request.data), actor=self.actor)
        record_reading(call, actor=self.actor)
        return _reply(selectors.report_of(call.id))
