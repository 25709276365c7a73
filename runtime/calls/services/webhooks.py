"""Adding and removing webhooks."""

import base64
import secrets

from django.db import transaction

from audit.catalogue import EventType
from audit.catalogue import calls as events
from foundation.encryption import encrypt
from foundation.errors import Conflict, Invalid, NotPermitted
from runtime.calls.models import Webhook
from runtime.calls.webhooks import SECRET_PREFIX
from runtime.sandbox import hosts
from workspaces import revisions
from workspaces.actors import Actor, record
from workspaces.models import Permission, Subject
from workspaces.permissions import require

MAX_PER_SUBJECT = 5


def _record(kind: EventType, hook: Webhook, actor: Actor) -> None:
    record(hook.workspace, kind, actor=actor, data={"webhook": hook.id, "subject": hook.subject.ref, "host": hook.host})


@transaction.atomic
def add_webhook(subject: Subject, url: str, *, actor: Actor) -> tuple[Webhook, str]:
    """Returns the webhook and its signing secret. A webhook gets results, so only the subject's owner may add one."""
    revisions.lock(subject.workspace_id)
    if subject.person != actor.person:
        raise NotPermitted("You can add webhooks only for yourself and for what you own.")
    host = hosts.of_url(url)
    if host is None:
        raise Invalid("url: Give an address that starts with https://.")
    if Webhook.objects.filter(subject=subject).count() >= MAX_PER_SUBJECT:
        raise Conflict(f"A subject can have {MAX_PER_SUBJECT} webhooks.")
    secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    hook = Webhook.objects.create(
        workspace=subject.workspace,
        subject=subject,
        host=host,
        url=encrypt(url.encode()),
        secret=encrypt(secret.encode()),
    )
    _record(events.WEBHOOK_CREATED, hook, actor)
    return hook, secret


@transaction.atomic
def remove_webhook(hook: Webhook, *, actor: Actor) -> None:
    revisions.lock(hook.workspace_id)
    if hook.subject.person != actor.person:
        require(actor, Permission.MANAGE_AGENT, hook)
    _record(events.WEBHOOK_DELETED, hook, actor)
    hook.delete()
