"""What holds for every page: no open doors, a second factor where it is required, and few anonymous sessions."""

from collections.abc import Callable
from typing import Any

from allauth.account.adapter import get_adapter
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from foundation.errors import NotFound, Overloaded
from workspaces import selectors
from workspaces.permissions import workspaces_of
from workspaces.signin import floods
from workspaces.signin.views import notice

ANONYMOUS_SESSION_SECONDS = 15 * 60
ANONYMOUS_SESSIONS_PER_MINUTE = 3000
ANONYMOUS_SESSIONS_PER_ADDRESS = 60

_INVITATION_ONLY = "People join by invitation. Ask an owner of the workspace for a link."
_FIXED_ADDRESS = "An account's email address is that of its invitation, and can't be changed."
_NO_MAIL = "Ask the operator of this server to run toolcrib reset-account, which gives you a link to set a password."
_CLOSED = {
    "account_signup": _INVITATION_ONLY,
    "socialaccount_signup": _INVITATION_ONLY,
    "account_email": _FIXED_ADDRESS,
    "account_confirm_email": _FIXED_ADDRESS,
    "account_reset_password": _NO_MAIL,
}


class SignInRules:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        session = request.session
        if not session.modified or session.is_empty():
            return response
        if request.user.is_authenticated:
            session.set_expiry(None)
            return response
        session.set_expiry(ANONYMOUS_SESSION_SECONDS)
        address = get_adapter().get_client_ip(request)
        if (
            floods.count(f"anonymous-sessions:{address}", 60) > ANONYMOUS_SESSIONS_PER_ADDRESS
            or floods.count("anonymous-sessions", 60) > ANONYMOUS_SESSIONS_PER_MINUTE
        ):
            session.flush()
            return notice(request, "Too many attempts", Overloaded("Wait a minute, then try again."))
        return response

    def process_view(self, request: Any, *view: Any) -> HttpResponse | None:
        if reason := _CLOSED.get(request.resolver_match.url_name):
            return notice(request, "This is not done here", NotFound(reason))
        if request.resolver_match.view_name == "admin:password_change":  # It has no rate limit, and leaves no event.
            return redirect("account_change_password")
        if request.path.startswith(("/accounts/", "/api/")) or not request.user.is_authenticated:
            return None
        strict = workspaces_of(request.user).filter(require_mfa=True).first()
        if strict and not selectors.has_second_factor(request.user):
            messages.info(request, f"{strict} requires a second factor. Set one up to go on.")
            return redirect("mfa_activate_totp")
        return None
