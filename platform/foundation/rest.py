"""The REST API's conventions: exact JSON, strict bodies, cursors and one shape of error."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import IO, Any, TypeVar

from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpResponse, JsonResponse
from rest_framework import exceptions, pagination, parsers, serializers
from rest_framework.response import Response

from foundation import jsontext
from foundation.errors import DatabaseDown, Invalid, NotFound, Refusal, TooLarge, Unauthenticated

Handler = TypeVar("Handler")

MAX_ITEMS = 10_000
"""In a list or a map whose field states no limit of its own."""
_MOST_PROBLEMS = 50


class ExactJSONParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        # `body` enforces Django's size limit, which reading the stream would not.
        jsontext.check_count(text := parser_context["request"].body)
        return jsontext.loads(text)


class Body(serializers.Serializer[Any]):
    """A request's body. An unknown key is refused: ignoring a misspelt restriction would widen authority."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := [key for key in data if key not in self.fields]):
            expected = ", ".join(self.fields) or "none"
            raise serializers.ValidationError(
                {ascii(key[:80]): f"Unknown key. Expected: {expected}." for key in unknown[:5]}
            )
        # DRF would check every item of a list before its length.
        for name, field in self.fields.items() if isinstance(data, Mapping) else ():
            most, given = getattr(field, "max_length", None) or MAX_ITEMS, data.get(name)
            if hasattr(field, "child") and isinstance(given, list | dict) and len(given) > most:
                raise serializers.ValidationError({name: f"Ensure this field has no more than {most} elements."})
        return super().to_internal_value(data)

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        body = cls(data=data)
        body.is_valid(raise_exception=True)
        return dict(body.validated_data)


class Pages(pagination.CursorPagination):
    """Newest first, unless the view has a `page_order`."""

    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000

    def get_ordering(self, request: Any, queryset: Any, view: Any) -> tuple[str, ...]:
        return (getattr(view, "page_order", "-pk"),)

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        return {
            "type": "object",
            "required": ["results", "next"],
            "properties": {"results": schema, "next": {"type": "string", "format": "uri", "nullable": True}},
        }


def _sentences(detail: Any, place: str = "") -> Iterator[str]:
    if isinstance(detail, Mapping):
        for key, inner in detail.items():
            yield from _sentences(inner, place if key == "non_field_errors" else f"{place}.{key}".lstrip("."))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _sentences(inner, place)
    else:
        yield f"{place}: {detail}" if place else str(detail)


def as_refusal(error: BaseException) -> Refusal | None:
    """None means a fault of ours."""
    match error:
        case Refusal():
            return error
        case exceptions.ValidationError():
            return Invalid(" ".join(islice(_sentences(error.detail), _MOST_PROBLEMS)))
        case exceptions.NotAuthenticated():
            return Unauthenticated("Send a token in the header `Authorization: Bearer TOKEN`.")
        case exceptions.APIException():
            refusal = Refusal(str(error.detail), code=error.default_code)
            refusal.status = error.status_code
            return refusal
        case Http404():
            return NotFound("There is no such object.")
        case RequestDataTooBig():
            return TooLarge("The request's body is too large.")
        case OperationalError() | InterfaceError():
            return DatabaseDown()
    return None


def refusal_response(refusal: Refusal) -> HttpResponse:
    response = JsonResponse({"error": refusal.as_json()}, status=refusal.status)
    if isinstance(refusal, Unauthenticated):
        response["WWW-Authenticate"] = "Bearer"
    if refusal.retry_after is not None:
        response["Retry-After"] = refusal.retry_after
    return response


def handle_exception(error: Exception, context: Any) -> HttpResponse | None:
    refusal = as_refusal(error)
    return None if refusal is None else refusal_response(refusal)


def on_event_loop(handler: Handler) -> Handler:
    """Mark a view set's coroutine. It gets Django's plain request, and authenticates for itself."""
    handler.on_event_loop = True  # type: ignore[attr-defined]
    return handler
