"""Readiness, and the pages of last resort."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults

from foundation.errors import Fault, NotFound
from foundation.rest import refusal_response
from foundation.routing import API
from runtime.calls import readiness


def ready(request: HttpRequest) -> HttpResponse:
    obstacle = readiness.obstacle()
    return JsonResponse({"ready": obstacle is None, "reason": obstacle}, status=503 if obstacle else 200)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/" + API):
        return refusal_response(NotFound("There is no such route."))
    return defaults.page_not_found(request, exception)


def fault(request: HttpRequest) -> HttpResponse:
    return refusal_response(Fault()) if request.path.startswith("/" + API) else defaults.server_error(request)
