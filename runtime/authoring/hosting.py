"""Hosted UI: each package's published assets, on an origin of their own.

That origin gets none of the platform's cookies. A person enters it with a one-time ticket, which becomes a cookie that
opens this package's assets and nothing else. Whether they may see the package is checked on every request.
"""

import base64
import hashlib
import secrets
from collections.abc import Callable
from html.parser import HTMLParser
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.core import signing
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect
from django.http.request import split_domain_port
from django.urls import reverse
from django.utils.cache import get_conditional_response
from django.utils.html import format_html
from django.views.decorators.cache import never_cache

from foundation.errors import Conflict, NotFound, Refusal, Unauthenticated
from foundation.ids import parse_id
from registry import bundles, selectors
from registry.models import Bundle, Package
from registry.services.rules import check_not_revoked
from runtime.authoring.conf import UI_BASE
from workspaces.actors import Actor
from workspaces.models import User

TICKET_SECONDS = 60
VISIT_SECONDS = 3600

_ENTRY = "/.toolcrib/enter"
_SECURE = UI_BASE is not None and UI_BASE.scheme == "https"
_COOKIE = "__Host-toolcrib_ui" if _SECURE else "toolcrib_ui"
_POLICY = (
    "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'{script}; style-src 'self'{style}; "
    "img-src 'self' data: blob:; font-src 'self' data:; media-src 'self'; connect-src 'self'; manifest-src 'self'; "
    "worker-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "sandbox allow-scripts allow-same-origin allow-forms"
)
_HEADERS = {
    "Cache-Control": "private, no-cache",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Origin-Agent-Cluster": "?1",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=(), payment=(), usb=()",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_MAX_INLINE_BLOCKS = 20


def origin_of(package: Package) -> str:
    """By id, so that no other workspace, and no later package of the same name, ever shares it."""
    if UI_BASE is None:
        raise Conflict("Hosted UI is off until the operator sets TOOLCRIB_UI_URL.", code="unavailable")
    return f"{UI_BASE.scheme}://{package.id.hex}.{UI_BASE.netloc}"


def served(package: Package) -> Bundle:
    bundle = selectors.current_version(package)
    if bundle is None or not bundles.manifest_of(bundle.id).ui_assets:
        raise NotFound("This package has no published UI.")
    check_not_revoked(bundle)
    if package.disabled_at:
        raise Conflict(f"The package {package.name} is disabled.", code="unavailable")
    return bundle


def _visible(person: User | None, package_id: UUID) -> Package:
    package = selectors.packages(person).filter(pk=package_id).first()
    if package is None:
        raise NotFound("There is no such package.")
    return package


def entry_url(package: Package, *, actor: Actor) -> str:
    assert actor.person is not None
    served(_visible(actor.person, package.id))
    ticket = signing.dumps([str(actor.person.id), secrets.token_hex(16)], salt=f"ui ticket {package.id}")
    return f"{origin_of(package)}{_ENTRY}?ticket={ticket}"


def _refused(refusal: Refusal) -> HttpResponse:
    return HttpResponse(refusal.message, "text/plain; charset=utf-8", status=refusal.status)


@never_cache
@login_required
def open_ui(request: Any, package_id: UUID) -> HttpResponse:
    """On the platform's origin: send someone who is signed in to the package's."""
    try:
        return HttpResponseRedirect(entry_url(_visible(request.user, package_id), actor=Actor.of(request.user)))
    except Refusal as refusal:
        return _refused(refusal)


def _unsigned(text: str, salt: str, seconds: int) -> Any:
    try:
        return signing.loads(text, salt=salt, max_age=seconds)
    except signing.BadSignature:
        raise Unauthenticated("Open this page from Toolcrib.") from None


def _enter(request: HttpRequest, package_id: UUID) -> HttpResponse:
    person_id, nonce = _unsigned(request.GET.get("ticket", ""), f"ui ticket {package_id}", TICKET_SECONDS)
    if not cache.add(f"ui-ticket:{nonce}", True, 2 * TICKET_SECONDS):
        raise Unauthenticated("This link was already used.")
    response = HttpResponseRedirect("/")
    visit = signing.dumps(person_id, salt=f"ui visit {package_id}")
    response.set_cookie(_COOKIE, visit, VISIT_SECONDS, secure=_SECURE, httponly=True, samesite="Lax")
    return response


class _InlineBlocks(HTMLParser):
    """The hashes of a page's own scripts and styles. With these, the policy needs no 'unsafe-inline'."""

    def __init__(self, page: bytes) -> None:
        super().__init__()
        self._blocks: list[list[str]] = []
        # A browser hashes the text after it has normalised line ends.
        self.feed(page.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n"))

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag in ("script", "style"):
            self._blocks.append([tag])

    def handle_data(self, data: str) -> None:
        if self.cdata_elem in ("script", "style"):
            self._blocks[-1].append(data)

    def sources(self, tag: str) -> str:
        texts = ["".join(parts) for kind, *parts in self._blocks if kind == tag and parts][:_MAX_INLINE_BLOCKS]
        return "".join(f" 'sha256-{base64.b64encode(hashlib.sha256(t.encode()).digest()).decode()}'" for t in texts)


def _asset(request: HttpRequest, package_id: UUID) -> HttpResponse:
    person_id = _unsigned(request.COOKIES.get(_COOKIE, ""), f"ui visit {package_id}", VISIT_SECONDS)
    bundle = served(_visible(User.objects.filter(pk=person_id).first(), package_id))
    path = request.path_info[1:] + ("index.html" if request.path_info.endswith("/") else "")
    asset = bundles.content_of(bundle).ui_asset(path)
    if asset is None:
        raise NotFound("This package's UI has no such file.")
    data, content_type = asset
    etag = f'"{bundle.digest}"'
    response = get_conditional_response(request, etag) or HttpResponse(data, content_type)
    response["ETag"] = etag
    if content_type.startswith("text/html"):
        inline = _InlineBlocks(data)
        policy = _POLICY.format(script=inline.sources("script"), style=inline.sources("style"))
        response["Content-Security-Policy"] = policy
    return response


def _serve(request: HttpRequest, label: str) -> HttpResponse:
    if request.method not in ("GET", "HEAD"):
        return HttpResponseNotAllowed(["GET", "HEAD"])
    try:
        package_id = parse_id(label, "package")
        try:
            return _enter(request, package_id) if request.path_info == _ENTRY else _asset(request, package_id)
        except Unauthenticated as refusal:
            link = settings.PUBLIC_URL + reverse("hosted-ui", args=[package_id])
            page = '<!doctype html><html lang="en"><title>Toolcrib</title><p>{} <a href="{}">Continue</a></p></html>'
            return HttpResponse(format_html(page, refusal.message, link), status=403)
    except Refusal as refusal:
        return _refused(refusal)


def middleware(platform: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """First in the list, so that no page, session or cookie of the platform exists on a package's origin."""
    suffix = f".{UI_BASE.hostname}" if UI_BASE else None

    def route(request: HttpRequest) -> HttpResponse:
        host, _ = split_domain_port(request.META.get("HTTP_HOST", ""))
        if suffix is None or not host.endswith(suffix):
            return platform(request)
        response = _serve(request, host.removesuffix(suffix))
        for name, value in {**_HEADERS, "Content-Security-Policy": _POLICY.format(script="", style="")}.items():
            response.setdefault(name, value)
        return response

    return route
