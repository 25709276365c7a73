"""Telling people of a new request, by email or chat. A message has a link, and no arguments or other free text."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

from django.conf import settings

from foundation.encryption import decrypt
from foundation.errors import Invalid
from foundation.outbox import Courier, Undelivered
from runtime.approvals import egress, rules
from runtime.approvals.models import Channel, Notification, Request, RequestKind, RequestStatus, Rule
from workspaces.models import User

# Apprise also has services that act on this machine, and options that read its files.
SERVICES = (
    *("slack", "discord", "tgram", "gchat", "workflows", "mmost", "mmosts", "rocket", "rockets", "matrix", "matrixs"),
    *("zulip", "wxteams", "ntfy", "ntfys", "pover", "pagerduty", "mailto", "mailtos", "json", "jsons"),
)
_LOCAL_OPTION = re.compile(r"template|attach|file|pgp|wkd", re.IGNORECASE)


def _service(url: str) -> Any:
    import apprise  # It takes a second to import, and few processes need it.

    return apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(app_id="Toolcrib", app_desc="Toolcrib"))


def service_of(url: str) -> str:
    """The name of the service, if the address is one that a workspace may use."""
    name = url.partition("://")[0].lower()
    if name not in SERVICES:
        raise Invalid(f"url: Give an Apprise address that starts with one of {', '.join(SERVICES)}.")
    for option, _ in parse_qsl(url.partition("?")[2].replace(";", "&"), keep_blank_values=True):
        if _LOCAL_OPTION.search(unquote(option)):
            raise Invalid("url: Options that read a template, an attachment or a key file are not allowed.")
    if _service(url) is None:
        raise Invalid(f"url: This is not a complete Apprise address for {name}.")
    return name


def _email_url() -> str:
    return str(settings.ENV.str("TOOLCRIB_EMAIL_URL", ""))


def _recipients(request: Request, rule: Rule) -> list[User]:
    return list(rules.possible_approvers(request, rule)) if request.kind == RequestKind.APPROVAL else [request.person]


def announce(request: Request, rule: Rule) -> None:
    """Part of the transaction that makes the request."""
    messages = [
        Notification(request=request, channel=each) for each in Channel.objects.filter(workspace=request.workspace_id)
    ]
    if _email_url():
        messages += [Notification(request=request, person=person) for person in _recipients(request, rule)]
    Notification.objects.bulk_create(messages)


def _prepare(notification: Notification) -> Callable[[], None] | None:
    request, channel, person = notification.request, notification.channel, notification.person
    slug, needed = request.workspace.slug, "approval" if request.kind == RequestKind.APPROVAL else "an answer"
    title = f"A call in {slug} needs {needed}"
    body = (
        f"A call of {request.tool.name} needs {needed} by {request.expires_at:%Y-%m-%d %H:%M} UTC.\n"
        f"{settings.PUBLIC_URL}/w/{slug}/approvals/{request.id}/"
    )

    def deliver(service: Any) -> None:
        if service is None or not service.notify(body=body, title=title):
            raise Undelivered("The service did not accept the message.")

    def send() -> None:
        if channel:
            with egress.guarded(slug, secure=True):
                deliver(_service(decrypt(channel.address).decode()))
        elif person:
            url = _email_url()
            deliver(_service(f"{url}{'&' if '?' in url else '?'}to={quote(person.email, safe='')}"))

    return send if request.status == RequestStatus.PENDING else None


courier = Courier(Notification, _prepare)
