"""Ending waiting calls as soon as their grant, token or subject is gone, so that nobody is left to decide on them."""

from collections.abc import Collection
from typing import Any

from django.db.models import F, Q
from django.dispatch import receiver

from foundation.errors import Refusal
from registry.grants import services as grants
from registry.models import Tool
from runtime.calls import authority
from runtime.calls.finishing import Ending
from runtime.calls.models import UNSETTLED, Call, Purpose
from runtime.calls.services.calls import withdraw
from runtime.calls.states import WAITING_ON_PEOPLE, Status
from workspaces.actors import Actor
from workspaces.models import Subject, SubjectKind, Token
from workspaces.services import tokens
from workspaces.services.retiring import retired


def _end_lapsed(which: Q, actor: Actor) -> None:
    """Each is judged as it would be on resuming. One that only waits for its followup ends as that does."""
    for call in Call.objects.filter(UNSETTLED, which, status__in=WAITING_ON_PEOPLE, request__about=F("pk")):
        try:
            authority.ruling_now(call, authority.caller_of(call))
        except Refusal as refusal:
            withdraw(Call.objects.filter(pk=call.pk), Ending.lapsed(refusal), actor=actor)


@receiver(grants.changed)
def _grants_changed(subject: Subject, tools: Collection[Tool], actor: Actor, **_: Any) -> None:
    theirs = Q(subject=subject) | Q(agent=subject)
    # A private followup runs under the grant of another tool.
    affected = Q(tool__in=tools) | Q(purpose=Purpose.FOLLOWUP)
    _end_lapsed(Q(theirs, affected, workspace=subject.workspace_id), actor)


@receiver(tokens.revoked)
def _token_revoked(token: Token, actor: Actor, **_: Any) -> None:
    _end_lapsed(Q(workspace=token.workspace_id, token=token.id), actor)


@receiver(retired)
def _subject_retired(subject: Subject, actor: Actor, **_: Any) -> None:
    theirs = Q(person=subject.person_id) if subject.kind == SubjectKind.USER else Q(subject=subject) | Q(agent=subject)
    waiting = Call.objects.filter(UNSETTLED, theirs, workspace=subject.workspace_id)
    message = f"The {subject.kind} behind this call was removed or suspended."
    withdraw(waiting, Ending.failure(Status.FAILED, "revoked", message), actor=actor)
