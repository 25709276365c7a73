"""What holds for every HTML page: it loads nothing from elsewhere, and a refusal is shown as a page."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from foundation.errors import Refusal

# unfold is built on Alpine, which evaluates its attributes, and sets its colours in a style element.
# There is no form-action: browsers apply it to the redirect that starts single sign-on.
POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "font-src 'self'; connect-src 'self'; frame-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_PAGES = ("/admin/", "/accounts/", "/w/")
_HEADINGS = {403: "You may not do this", 404: "There is nothing here"}


class PageRules:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if request.path.startswith(_PAGES) or response.status_code >= 400:
            response.headers.setdefault("Content-Security-Policy", POLICY)
            response.headers.setdefault("Cache-Control", "no-store")
        return response

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Refusal):
            return None
        context = {"heading": _HEADINGS.get(exception.status, "This can't be done"), "reason": exception.message}
        return render(request, "toolcrib/refusal.html", context, status=exception.status)
