"""What the caller may call."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers, views
from rest_framework.request import Request

from foundation import jsontext
from registry.grants.policy import Ruling
from registry.implementations import Implementation
from registry.names import canonical_id
from runtime.calls.offerings import Offerings
from workspaces import credentials
from workspaces.callers import Caller


class ToolSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    name = serializers.CharField()
    mcp_name = serializers.CharField()
    title = serializers.CharField(allow_blank=True)
    description = serializers.CharField(allow_blank=True)
    input_schema = serializers.DictField()
    output_schema = serializers.DictField(allow_null=True)
    read_only = serializers.BooleanField()  # type: ignore[assignment]
    version = serializers.CharField(allow_blank=True)
    digest = serializers.CharField(allow_blank=True)
    mode = serializers.ChoiceField(["allow", "ask"])


def _listed(caller: Caller, granted: list[tuple[Implementation, Ruling]]) -> bytes:
    results = [
        {
            "id": canonical_id(caller.workspace_slug, tool.name),
            "name": tool.name,
            "mcp_name": tool.mcp_name,
            "title": tool.action.title,
            "description": tool.action.description,
            "input_schema": tool.action.input_schema,
            "output_schema": tool.action.output_schema,
            "read_only": tool.action.read_only,
            "version": tool.version,
            "digest": tool.digest,
            "mode": ruling.mode,
        }
        for tool, ruling in granted
    ]
    return jsontext.dumps({"results": results, "next": None})


_offerings = Offerings(_listed)


class Tools(views.APIView):
    @extend_schema(
        operation_id="tools_list",
        responses=inline_serializer(
            "ToolList", {"results": ToolSerializer(many=True), "next": serializers.URLField(allow_null=True)}
        ),
    )
    def get(self, request: Request, slug: str) -> HttpResponse:
        """Every tool that you may call, on one page."""
        return HttpResponse(
            _offerings.to(credentials.from_header(request.headers["Authorization"]), slug), "application/json"
        )
