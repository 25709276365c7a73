"""A call's events, those that authorized it, and the receipt that proves them."""

import time
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db import transaction

from audit import proofs, selectors, signing
from audit.access import Reader
from audit.catalogue import log as events
from audit.models import Event, Leaf, Payload
from audit.verify import notes, receipt
from audit.verify.payloads import PARTS
from foundation.errors import Conflict, NotFound

_PATIENCE = 5


def story(reader: Reader, call: UUID) -> list[Event]:
    """Oldest first: the publication of the call's code, its grants, then its own events."""
    everything = selectors.described(selectors.events(reader))
    own = list(everything.filter(call=call).order_by("time", "id"))
    if not any(event.type == "call.requested" for event in own):
        raise NotFound("There is no such call.")
    causes: dict[UUID, Event] = {}
    for event in own:
        if event.type in ("call.requested", "call.reauthorized"):
            data = event.parsed["data"]
            for kind, key in (("package.published", "digest"), ("grant.created", "grant")):
                earlier = selectors.of_type(everything, kind).filter(time__lte=event.time).order_by("-id")
                if key in data and (cause := earlier.filter(line__contains=f'"{key}":"{data[key]}"').first()):
                    causes[cause.id] = cause
    return [*sorted(causes.values(), key=lambda cause: cause.time), *own]


@transaction.atomic
def read_payloads(reader: Reader, found: Sequence[Event], through: str) -> dict[UUID, Payload]:
    """With their content. No record, no reading."""
    payloads = Payload.objects.in_bulk([event.id for event in found])
    if read := [event for event in found if event.id in payloads and payloads[event.id].content]:
        data = {"events": [event.id for event in read], "about": read[-1].call, "through": through}
        reader.record(events.PAYLOAD_READ, data=data)
    return payloads


def _sealed(found: Sequence[Event]) -> dict[UUID, int]:
    deadline = time.monotonic() + _PATIENCE
    while len(indexes := dict(Leaf.objects.filter(event__in=found).values_list("event", "index"))) < len(found):
        if time.monotonic() > deadline:
            raise Conflict("This call's latest events are not sealed yet.", code="not_ready", retry_after=2)
        time.sleep(0.1)
    return indexes


def make_receipt(reader: Reader, call: UUID, *, content: bool = True) -> dict[str, Any]:
    found, log_id = story(reader, call), reader.log.id
    indexes = _sealed(found)
    head = selectors.head(log_id)
    paths = proofs.inclusions(log_id, [indexes[event.id] for event in found], head.size)
    ids = [event.id for event in found]
    payloads = read_payloads(reader, found, "receipt") if content else Payload.objects.defer("content").in_bulk(ids)
    entries = []
    for event, path in zip(found, paths, strict=True):
        entry = {"index": indexes[event.id], "line": event.line, "proof": list(map(notes.encode, path))}
        for part in PARTS if content else ("details",):
            if text := getattr(payloads.get(event.id), part, ""):
                entry |= {part: text, f"{part}_salt": getattr(payloads[event.id], f"{part}_salt")}
        entries.append(entry)
    made = {
        "format": receipt.FORMAT,
        "call": str(call),
        "summary": receipt.summarize(str(call), [event.parsed for event in found]),
        "checkpoint": head.checkpoint,
        "events": entries,
    }
    return made | {"signature": signing.sign(log_id, notes.statement(receipt.FORMAT, receipt.signed_part(made)))}
