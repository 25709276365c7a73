"""Joining a workspace from an invitation's link."""

from typing import Any

from allauth.account.utils import perform_login
from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from foundation.errors import Refusal
from workspaces import credentials
from workspaces.actors import Actor
from workspaces.models import User
from workspaces.services import invitations

PENDING_INVITATION = "invitation"
"""In the session: the digest of the invitation that single sign-on is to accept."""


def notice(request: HttpRequest, title: str, refusal: Refusal) -> HttpResponse:
    return render(request, "account/notice.html", {"title": title, "text": refusal.message}, status=refusal.status)


def _new_password(**options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(max_length=256, strip=False, widget=widget, **options)


class NewAccount(forms.Form):
    password = _new_password(help_text="At least 12 characters.")
    again = _new_password(label="The same password again")

    def clean(self) -> None:
        if not self.errors and self.cleaned_data["password"] != self.cleaned_data["again"]:
            self.add_error("again", "The two passwords differ.")


@never_cache
@sensitive_post_parameters()
def join(request: HttpRequest, code: str) -> HttpResponse:
    digest = credentials.digest_of(code)
    try:
        invitation = invitations.open_invitation(digest)
    except Refusal as refusal:
        return notice(request, "Ask for a new invitation", refusal)
    account = User.objects.filter(email=invitation.email).first()
    actor = Actor.of(account) if account and account == request.user else None
    form = (forms.Form if account else NewAccount)(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            member = invitations.accept_invitation(digest, password=form.cleaned_data.get("password"), actor=actor)
        except Refusal as refusal:
            form.add_error(None, refusal.message.removeprefix("password: "))
        else:
            messages.success(request, f"Welcome to {member.workspace}.")
            return redirect(settings.LOGIN_REDIRECT_URL) if actor else perform_login(request, member.person)
    if not account:
        request.session[PENDING_INVITATION] = digest
    context = {"invitation": invitation, "form": form, "is_new": not account, "is_signed_in": bool(actor)}
    return render(request, "account/join.html", context)
