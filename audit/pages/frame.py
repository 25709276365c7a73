"""What every review page starts from."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from audit import selectors
from audit.access import Reader, access

_TABS = {
    "review": "Events",
    "review-reports": "Reports",
    "review-access": "Access review",
    "review-exports": "Exports",
    "review-integrity": "Integrity",
}

View = Callable[..., HttpResponseBase]


def for_reviewers(view: View) -> View:
    """The view gets the reader in place of the slug."""

    @wraps(view)
    def guarded(request: HttpRequest, slug: str, **path: Any) -> HttpResponseBase:
        return view(request, access().reader(request, slug), **path)

    return never_cache(login_required(require_http_methods(["GET", "POST"])(guarded)))


def slug_of(request: Any) -> str:
    return str(request.resolver_match.kwargs["slug"])


def page(request: HttpRequest, reader: Reader, template: str, tab: str, **context: Any) -> HttpResponse:
    frame = {"slug": slug_of(request), "tabs": _TABS, "tab": tab, "head": selectors.head(reader.log.id)}
    return render(request, f"audit/{template}.html", frame | context)


def manages(request: HttpRequest, reader: Reader) -> bool:
    return access().logs(request.user, manage=True).filter(pk=reader.log.id).exists()
