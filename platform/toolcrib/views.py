"""Readiness, metrics and the pages of last resort."""

import hmac
from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults

from foundation.errors import Fault, Invalid, NotFound, Unauthenticated
from foundation.rest import refusal_response
from foundation.routing import API
from runtime.calls import readiness


def probes(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """The first middleware. Probes come over plain HTTP to a machine's own address, which the others would refuse."""
    views = {"/readyz": ready, "/metrics": metrics}
    return lambda request: views.get(request.path, get_response)(request)


def ready(request: HttpRequest) -> HttpResponse:
    obstacle = readiness.obstacle()
    response = JsonResponse({"ready": obstacle is None, "reason": obstacle}, status=503 if obstacle else 200)
    response._has_been_logged = True  # type: ignore[attr-defined]  # Not being ready yet is no fault.
    return response


def metrics(request: HttpRequest) -> HttpResponse:
    given = request.headers.get("Authorization", "").encode()
    if not (settings.METRICS_TOKEN and hmac.compare_digest(given, f"Bearer {settings.METRICS_TOKEN}".encode())):
        return refusal_response(Unauthenticated("Send TOOLCRIB_METRICS_TOKEN as a bearer token."))
    from toolcrib.operation import metrics

    return HttpResponse(metrics.page(), "text/plain; version=0.0.4; charset=utf-8")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return refusal_response(Invalid("The Host header is not the host in this server's TOOLCRIB_PUBLIC_URL."))
    return defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/" + API):
        return refusal_response(NotFound("There is no such route. Every route ends with a slash."))
    return defaults.page_not_found(request, exception)


def fault(request: HttpRequest) -> HttpResponse:
    return refusal_response(Fault()) if request.path.startswith("/" + API) else defaults.server_error(request)
