"""Ending waiting calls as soon as their grant or their token is gone, so that nobody is left to decide on them."""

from collections.abc import Collection
from typing import Any

from django.db.models import F, Q
from django.dispatch import receiver

from foundation.errors import Refusal
from registry.grants import services as grants
from registry.models import Tool
from runtime.calls import authority
from runtime.calls import services as calls
from runtime.calls.finishing import Ending
from runtime.calls.models import UNSETTLED, Call, Purpose
from runtime.calls.states import WAITING_ON_PEOPLE
from workspaces.actors import Actor
from workspaces.models import Subject, Token
from workspaces.services import tokens


def _end_lapsed(which: Q, actor: Actor) -> None:
    """Each is judged as it would be on resuming. One that only waits for its followup ends as that does."""
    for call in Call.objects.filter(UNSETTLED, which, status__in=WAITING_ON_PEOPLE, request__about=F("pk")):
        try:
            authority.ruling_now(call, authority.caller_of(call))
        except Refusal as refusal:
            calls.withdraw(Call.objects.filter(pk=call.pk), Ending.lapsed(refusal), actor=actor)


@receiver(grants.changed)
def _grants_changed(subject: Subject, tools: Collection[Tool], actor: Actor, **_: Any) -> None:
    theirs = Q(subject=subject) | Q(agent=subject)
    # A private followup runs under the grant of another tool.
    affected = Q(tool__in=tools) | Q(purpose=Purpose.FOLLOWUP)
    _end_lapsed(Q(theirs, affected, workspace=subject.workspace_id), actor)


@receiver(tokens.revoked)
def _token_revoked(token: Token, actor: Actor, **_: Any) -> None:
    _end_lapsed(Q(workspace=token.workspace_id, token=token.id), actor)
