"""Where django-allauth asks the product: who may get an account, and how second factors are kept."""

import time
from collections.abc import Callable
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from allauth.core import context
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse

from foundation import encryption
from foundation.errors import NotPermitted, Refusal
from workspaces.models import User
from workspaces.services import invitations
from workspaces.signin import events
from workspaces.signin.views import PENDING_INVITATION, notice

FRESH_SECONDS = 300


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        events.failed(request, User.objects.filter(email=credentials.get("email", "").lower()).first(), "password")

    def is_reauthentication_required(self, *, app: str) -> bool:
        """Having just signed in is proof enough, and the only one that an account with no password can give."""
        steps = get_authentication_records(context.request, context.request.user)
        fresh = any(time.time() - step["at"] < FRESH_SECONDS for step in steps)
        return not fresh and bool(super().is_reauthentication_required(app=app))

    def get_reauthentication_methods(self, user: User) -> list[dict[str, Any]]:
        url = reverse("openid_connect_login", kwargs={"provider_id": "sso"})
        return super().get_reauthentication_methods(user) or [{"id": "sso", "description": "Sign in again", "url": url}]

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        """Nothing is mailed: an invitation doesn't prove that its address is its holder's."""


class SingleSignOnAdapter(DefaultSocialAccountAdapter):
    """An identity reaches an account by being connected from inside it, or by creating it. Never by its address."""

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        if sociallogin.is_existing or sociallogin.state.get("process") == "connect":
            return
        try:
            self._join(request, sociallogin)
        except Refusal as refusal:
            events.failed(request, None, "sso")
            raise ImmediateHttpResponse(notice(request, "You can't sign in this way", refusal)) from None

    @transaction.atomic
    def _join(self, request: HttpRequest, sociallogin: Any) -> None:
        digest = request.session.pop(PENDING_INVITATION, None)
        if digest is None:
            raise NotPermitted(
                "No account is connected to this identity. Open your invitation's link or, if you have an account, "
                "sign in with its password and connect single sign-on from there."
            )
        if invitations.open_invitation(digest).email != sociallogin.user.email.lower():
            raise NotPermitted("The invitation is for another address than the one that you signed in with.")
        sociallogin.connect(request, invitations.accept_invitation(digest, password=None, actor=None).person)
        sociallogin.state.pop("next", None)

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        events.failed(request, None, "sso")


class SecondFactorAdapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return encryption.encrypt(text.encode())

    def decrypt(self, encrypted_text: str) -> str:
        return encryption.decrypt(encrypted_text).decode()


@transaction.atomic
def rotate_second_factors(reencrypt: Callable[[str], str]) -> int:
    """Key rotation can't find these ciphertexts for itself: allauth keeps them inside JSON."""
    rows = list(Authenticator.objects.select_for_update())
    for row in rows:
        row.data.update({key: reencrypt(row.data[key]) for key in ("secret", "seed") if key in row.data})
        row.save(update_fields=["data"])
    return len(rows)
