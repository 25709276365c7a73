"""Telling a subject how its call ended, signed as the Standard Webhooks specification says."""

import base64
import hmac
import time
from collections.abc import Callable
from typing import Any

import orjson
import urllib3
from django.db.models import Q
from django.dispatch import receiver

from foundation.encryption import decrypt
from foundation.outbox import Courier, Undelivered
from runtime.approvals import egress
from runtime.calls import finishing, selectors
from runtime.calls.models import Call, Delivery, Webhook
from runtime.sandbox import settings as sandbox_settings

SECRET_PREFIX = "whsec_"
_TIMEOUT = urllib3.Timeout(total=15)


@receiver(finishing.ended)
def _enqueue(call: Call, **_: Any) -> None:
    """Only for calls whose caller was told to come back later."""
    if call.parent_id is None and (call.request_id or call.durable):
        hooks = Webhook.objects.filter(
            Q(subject=call.subject_id) | Q(subject=call.agent_id), subject__suspended_at=None
        )
        # An agent's webhook hears only of sessions that its own owner holds.
        hooks = hooks.filter(subject__person=call.subject.person_id)
        Delivery.objects.bulk_create(Delivery(webhook=hook, call=call) for hook in hooks)


def _prepare(delivery: Delivery) -> Callable[[], None]:
    hook, call = delivery.webhook, delivery.call
    url, slug = decrypt(hook.url).decode(), hook.workspace.slug
    key = base64.b64decode(decrypt(hook.secret).decode().removeprefix(SECRET_PREFIX))
    body = orjson.dumps(
        {
            "type": "call.finished",
            "timestamp": delivery.created_at,
            "subject": call.subject.ref,
            "turn": call.turn_id,
            "data": orjson.Fragment(selectors.report_of(call.id).to_json()),
        }
    )

    def send() -> None:
        message_id, now = str(delivery.id), str(int(time.time()))
        signature = base64.b64encode(hmac.digest(key, f"{message_id}.{now}.".encode() + body, "sha256")).decode()
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{signature}",
        }
        # A new pool each time: a kept connection was checked for whichever workspace opened it.
        pool = urllib3.PoolManager(retries=False, timeout=_TIMEOUT, ca_certs=sandbox_settings.egress().ca_bundle)
        with egress.guarded(slug, secure=url.lower().startswith("https:")), pool:
            try:
                response = pool.request("POST", url, body=body, headers=headers, preload_content=False)
            except urllib3.exceptions.HTTPError as error:
                raise Undelivered(f"The receiver can't be reached ({type(error).__name__}).") from None
            response.close()
        if not 200 <= response.status < 300:
            raise Undelivered(f"The receiver answered {response.status}.")

    return send


courier = Courier(Delivery, _prepare)
