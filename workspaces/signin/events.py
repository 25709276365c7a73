"""Recording what happens to an account, in the log of each of its workspaces or else in the deployment's."""

from typing import Any

from allauth.account import signals as account
from allauth.account.adapter import get_adapter
from allauth.account.authentication import get_authentication_records
from allauth.mfa import signals as mfa
from allauth.socialaccount import signals as sso
from django.contrib.auth.signals import user_logged_out
from django.core.cache import cache
from django.db import transaction
from django.dispatch import receiver
from django.http import HttpRequest

from audit import recording
from audit.catalogue import EventType
from audit.catalogue import people as events
from workspaces.models import User
from workspaces.permissions import workspaces_of
from workspaces.signin import floods

FAILURES_PER_HOUR = 10
"""For each account. Failures that name no account share one such allowance."""

_METHODS = {"socialaccount": "sso", "mfa": "second_factor"}


@transaction.atomic
def record(kind: EventType, person: User | None, request: HttpRequest | None, *, actor: str = "", **data: Any) -> None:
    logs = list(workspaces_of(person).values_list("log", flat=True)) if person else []
    for log in logs or [recording.DEPLOYMENT_LOG]:
        recording.record(
            log,
            kind,
            actor=actor or (person.ref if person else "anonymous"),
            person=person and person.id,
            data={"subject": person and person.ref, **data},
            details={"address": get_adapter().get_client_ip(request)} if request else None,
        )


def failed(request: HttpRequest, person: User | None, method: str) -> None:
    """Past the allowance, failures are only counted, and the next event that is written says how many there were.

    An address that has no account is not kept: it is often a password typed in the wrong box.
    """
    key = f"signin-failures:{person.id if person else 'unknown'}"
    seen = floods.count(key, 3600)
    if seen <= FAILURES_PER_HOUR:
        unrecorded = cache.get(f"{key}:unrecorded")
        record(events.SIGNIN_FAILED, person, request, actor="anonymous", method=method, unrecorded=unrecorded)
        cache.delete(f"{key}:unrecorded")
        return
    if seen == FAILURES_PER_HOUR + 1:
        record(events.SIGNIN_FLOODED, person, request, actor="anonymous")
    floods.count(f"{key}:unrecorded", 366 * 24 * 3600)


@receiver(account.user_logged_in)
def _signed_in(request: HttpRequest, user: User, **signal: Any) -> None:
    methods = {_METHODS.get(step["method"], step["method"]) for step in get_authentication_records(request, user)}
    record(events.SIGNIN_SUCCEEDED, user, request, methods=sorted(methods) or ["invitation"])


@receiver(user_logged_out)
def _signed_out(request: HttpRequest, user: User | None, **signal: Any) -> None:
    if user:
        record(events.SIGNIN_ENDED, user, request)


@receiver(mfa.authentication_failed)
def _wrong_code(request: HttpRequest, user: User, **signal: Any) -> None:
    failed(request, user, "second_factor")


_CHANGES = {
    account.password_changed: "password_changed",
    account.password_set: "password_set",
    account.password_reset: "password_set",
    mfa.authenticator_added: "second_factor_added",
    mfa.authenticator_removed: "second_factor_removed",
    mfa.authenticator_reset: "recovery_codes_renewed",
    sso.social_account_added: "sso_connected",
    sso.social_account_removed: "sso_disconnected",
}


@receiver(list(_CHANGES))
def _changed(signal: Any, request: HttpRequest, **given: Any) -> None:
    person = given.get("user") or (given.get("sociallogin") or given["socialaccount"]).user
    record(events.ACCOUNT_CHANGED, person, request, change=_CHANGES[signal])
