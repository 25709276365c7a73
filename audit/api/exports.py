"""Exports and their schedules."""

from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from audit.api.base import LogViewSet
from audit.exports import files, requests, schedules
from audit.models import Export, Format, Payloads, Schedule
from foundation.rest import Body


class ExportSerializer(serializers.ModelSerializer[Export]):
    class Meta:
        model = Export
        exclude = ["log"]


class NewExport(Body):
    format = serializers.ChoiceField(Format.choices, default=Format.ZIP.value)
    payloads = serializers.ChoiceField(Payloads.choices, default=Payloads.DETAILS.value)
    start = serializers.IntegerField(min_value=0, default=0, help_text="The `end` of an earlier export continues it.")
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False)


class Exports(mixins.ListModelMixin, mixins.RetrieveModelMixin, LogViewSet):
    queryset = Export.objects.all()
    serializer_class = ExportSerializer

    @extend_schema(request=NewExport, responses={201: ExportSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """With `{}`, every event so far, without arguments and results."""
        export = requests.request_export(self.reader, **NewExport.read(request.data))
        return Response(ExportSerializer(export).data, status=201)

    @extend_schema(responses={(200, kind): OpenApiTypes.BINARY for kind in files.MEDIA_TYPES.values()})
    @action(detail=True)
    def file(self, request: Request, **path: Any) -> StreamingHttpResponse:
        return requests.download(self.reader, self.get_object())


class ExportScheduleSerializer(serializers.ModelSerializer[Schedule]):
    class Meta:
        model = Schedule
        exclude = ["log"]


class NewExportSchedule(Body):
    destination = serializers.CharField(max_length=100)
    every_minutes = serializers.IntegerField(required=False)
    format = serializers.ChoiceField(Format.choices, required=False)
    payloads = serializers.ChoiceField(Payloads.choices, required=False)
    enabled = serializers.BooleanField(required=False)


class ExportScheduleChange(NewExportSchedule):
    destination = serializers.CharField(max_length=100, required=False)


class Schedules(mixins.ListModelMixin, mixins.RetrieveModelMixin, LogViewSet):
    queryset = Schedule.objects.all()
    serializer_class = ExportScheduleSerializer
    managed = ("create", "partial_update")

    @extend_schema(request=NewExportSchedule, responses={201: ExportScheduleSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        schedule = schedules.create_schedule(self.reader, **NewExportSchedule.read(request.data))
        return Response(ExportScheduleSerializer(schedule).data, status=201)

    @extend_schema(request=ExportScheduleChange)
    def partial_update(self, request: Request, **path: Any) -> Response:
        """The next export becomes due at once, so `{}` runs or retries a schedule now."""
        changes = ExportScheduleChange.read(request.data)
        schedule = schedules.change_schedule(self.reader, self.get_object().id, **changes)
        return Response(ExportScheduleSerializer(schedule).data)
