"""The grants in force at a time, worked out from events, and the access review of them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import orjson
from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from audit import selectors
from audit.access import Reader
from audit.catalogue import log as events
from audit.models import Event, Tally
from foundation.errors import Conflict, Invalid

KEEP, REVOKE = "keep", "revoke"
_ENDINGS = ("member.removed", "agent.suspended", "session.ended")


@dataclass(frozen=True)
class Held:
    id: str
    subject: str
    tool: str
    mode: str
    conditional: bool
    given_by: str
    given_at: datetime
    expires_at: datetime | None


def in_force(found: QuerySet[Event], at: datetime) -> list[Held]:
    changes = selectors.during(selectors.of_type(found, "grant.created", "grant.revoked", *_ENDINGS), None, at)
    by_subject: dict[str, dict[str, dict[str, Any]]] = {}
    for line in changes.order_by("time").values_list("line", flat=True):
        event = orjson.loads(line)
        data = event["data"]
        if event["type"] == "grant.created":
            by_subject.setdefault(data["subject"], {})[data["grant"]] = event
        elif event["type"] == "grant.revoked":
            by_subject.get(data["subject"], {}).pop(data["grant"], None)
        else:
            by_subject.pop(data["subject"], None)
    held = (_held(event) for given in by_subject.values() for event in given.values())
    return [grant for grant in held if grant.expires_at is None or grant.expires_at > at]


def _held(event: dict[str, Any]) -> Held:
    data = event["data"]
    return Held(
        data["grant"],
        data["subject"],
        data["tool"],
        data["mode"],
        bool(data.get("conditional")),
        event["actor"],
        datetime.fromisoformat(event["time"]),
        datetime.fromisoformat(data["expires_at"]) if "expires_at" in data else None,
    )


def current(log_id: UUID) -> list[Held]:
    return in_force(Event.objects.filter(log=log_id), timezone.now())


def last_uses(tallies: QuerySet[Tally]) -> dict[str, datetime]:
    """By grant."""
    uses = tallies.filter(kind=Tally.Kind.GRANT).values("key").annotate(last=Max("last_at"))
    return dict(uses.values_list("key", "last"))


def sign_offs(log_id: UUID) -> QuerySet[Event]:
    """Newest first."""
    return selectors.of_type(Event.objects.filter(log=log_id), events.REVIEW_SIGNED.name).order_by("-id")


def _verdicts(said: Iterable[Event]) -> dict[str, str]:
    return {grant: verdict for event in said for verdict in (KEEP, REVOKE) for grant in event.parsed["data"][verdict]}


def _by_verdict(verdicts: Mapping[str, str]) -> dict[str, list[str]]:
    return {wanted: [grant for grant, verdict in verdicts.items() if verdict == wanted] for wanted in (KEEP, REVOKE)}


def marks(reader: Reader) -> dict[str, str]:
    """The reviewer's own, since they last signed off."""
    theirs = selectors.of_type(selectors.events(reader), events.REVIEW_MARKED.name).filter(actor=reader.actor)
    if last := sign_offs(reader.log.id).filter(actor=reader.actor).values_list("time", flat=True).first():
        theirs = theirs.filter(time__gt=last)
    return _verdicts(theirs.order_by("time"))


@transaction.atomic
def mark(reader: Reader, verdicts: Mapping[str, str]) -> None:
    """Marks of grants that have ended meanwhile are dropped."""
    if not set(verdicts.values()) <= {KEEP, REVOKE}:
        raise Invalid("A grant is marked either keep or revoke.")
    known, live = marks(reader), {grant.id for grant in current(reader.log.id)}
    if new := {grant: verdict for grant, verdict in verdicts.items() if grant in live and known.get(grant) != verdict}:
        reader.record(events.REVIEW_MARKED, data=_by_verdict(new))


@transaction.atomic
def sign_off(reader: Reader, *, note: str = "") -> int:
    """Returns how many revocations this hands to an owner."""
    selectors.locked(reader.log.id)  # A double click signs once.
    known, held = marks(reader), current(reader.log.id)
    if unmarked := sum(grant.id not in known for grant in held):
        raise Conflict(f"Mark every grant before you sign off. Still unmarked: {unmarked}.")
    data = _by_verdict({grant.id: known[grant.id] for grant in held})
    reader.record(events.REVIEW_SIGNED, data=data, details={"note": note})
    return len(data[REVOKE])


def awaiting_revocation(log_id: UUID, held: Collection[Held] | None = None) -> list[Held]:
    """Grants still in force that the latest review, which covered them all, marked for revoking."""
    verdicts = _verdicts(sign_offs(log_id)[:1])
    if REVOKE not in verdicts.values():
        return []
    return [grant for grant in (current(log_id) if held is None else held) if verdicts.get(grant.id) == REVOKE]
