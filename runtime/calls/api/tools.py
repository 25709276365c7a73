"""What the caller may call."""

from typing import Any

from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers, views
from rest_framework.request import Request
from rest_framework.response import Response

from registry.grants.selectors import callable_tools
from registry.names import canonical_id
from workspaces import callers, credentials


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


class Tools(views.APIView):
    @extend_schema(
        operation_id="tools_list",
        responses=inline_serializer(
            "ToolList", {"results": ToolSerializer(many=True), "next": serializers.URLField(allow_null=True)}
        ),
    )
    def get(self, request: Request, slug: str) -> Response:
        """Every tool that you may call, on one page."""
        caller = callers.identify(credentials.from_header(request.headers["Authorization"]), slug)
        results = [
            {
                "id": canonical_id(slug, tool.name),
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
            for tool, ruling in callable_tools(caller)
        ]
        return Response({"results": results, "next": None})
