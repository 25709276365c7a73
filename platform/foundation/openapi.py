"""The OpenAPI description's conventions."""

from typing import Any

from drf_spectacular.openapi import AutoSchema
from rest_framework import serializers


class ErrorDetail(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()
    retry_after = serializers.IntegerField(required=False, help_text="Seconds.")


class Error(serializers.Serializer[Any]):
    error = ErrorDetail()


class Schema(AutoSchema):
    """Any operation may be refused, always in one shape."""

    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        refused = {"description": "Refused.", "content": self._get_response_for_code(Error, "400")["content"]}
        return {**super()._get_response_bodies(direction), "4XX": refused, "503": refused}
