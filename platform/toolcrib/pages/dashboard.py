"""The first page: what needs the person's attention in the current workspace, and how the last two weeks have gone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from audit.review.grants import awaiting_revocation
from audit.selectors import alarms, failing_schedules
from foundation.display import counted
from registry.grants.models import Grant
from registry.models import Bundle
from runtime.approvals import selectors as approvals
from runtime.calls import selectors as calls
from runtime.calls.models import UNSETTLED, Call
from runtime.calls.states import Status
from toolcrib.pages import navigation, usage
from toolcrib.pages.base import Visit, page
from workspaces import selectors
from workspaces.models import Permission, Subject, SubjectKind
from workspaces.permissions import can

TOKEN_WARNING = timedelta(days=14)


@dataclass(frozen=True)
class Matter:
    tone: str
    sentence: str
    step: str
    link: str


def _list(name: str, query: str = "") -> str:
    return reverse(f"admin:{name}_changelist") + query


def _of_the_log(visit: Visit, *, owner: bool) -> Iterator[Matter]:
    log = visit.workspace.log_id
    alarmed = alarms().filter(log=log).exists()
    if alarmed and can(visit.person, Permission.REVIEW_LOG, visit.workspace):
        link = reverse("review-integrity", args=[visit.workspace.slug])
        yield Matter("bad", "The audit log failed its integrity check.", "See why", link)
    if owner and (count := failing_schedules().filter(log=log).count()):
        sentence = counted(count, "export schedule is failing.", "export schedules are failing.")
        yield Matter("bad", sentence, "See why", _list("audit_schedule"))
    if owner and (count := len(awaiting_revocation(log))):
        sentence = f"An access review marked {counted(count, 'grant')} for you to revoke."
        yield Matter("warn", sentence, "See the review", reverse("review-access", args=[visit.workspace.slug]))


def _of_calls(visit: Visit) -> Iterator[Matter]:
    here, slug = {"workspace": visit.workspace}, visit.workspace.slug
    if count := calls.calls(visit.actor).filter(UNSETTLED, status=Status.OUTCOME_UNKNOWN, **here).count():
        sentence = counted(count, "call has an unknown outcome", "calls have unknown outcomes")
        yield Matter(
            "bad", f"{sentence}: the effect may have happened.", "Resolve", _list("calls_call", "?state=unresolved")
        )
    if count := approvals.waiting(visit.person, visit.workspace).count():
        sentence = counted(count, "request waits", "requests wait") + " for a decision or an answer."
        yield Matter("warn", sentence, "Open the inbox", reverse("approvals", args=[slug]))
    for meter in usage.meters(visit)[:5]:
        if meter.nearly_spent:
            link = f"{reverse('usage', args=[slug])}?budget={meter.budget.id}"
            yield Matter("bad" if meter.share == 1 else "warn", f"{meter.budget} has used {meter}.", "See usage", link)


def _of_rules(visit: Visit) -> Iterator[Matter]:
    if count := approvals.rules(visit.person).filter(workspace=visit.workspace, quorum__gt=F("deciders")).count():
        sentence = (
            counted(count, "approval rule has", "approval rules have") + " too few approvers to approve any call."
        )
        yield Matter("bad", sentence, "See the rules", _list("approvals_rule"))


def _of_connections(visit: Visit) -> Iterator[Matter]:
    here, now = {"workspace": visit.workspace}, timezone.now()
    senders: dict[str, Any] = {"approvals_channel": approvals.channels, "calls_webhook": calls.webhooks}
    for name, selector in senders.items():
        if count := selector(visit.person).filter(last_error__gt="", **here).count():
            sentence = f"{counted(count, name.partition('_')[2])} could not be reached."
            yield Matter("warn", sentence, "See why", _list(name))
    tokens = selectors.tokens(visit.person).filter(revoked_at=None, expires_at__range=(now, now + TOKEN_WARNING))
    if count := tokens.filter(**here).exclude(subject__kind=SubjectKind.SESSION).count():
        sentence = counted(count, "token expires", "tokens expire") + f" within {TOKEN_WARNING.days} days."
        yield Matter("info", sentence, "See tokens", _list("workspaces_token"))


def _first_steps(visit: Visit) -> list[tuple[str, str, bool]]:
    """Until the workspace has made a call: each step, where it is taken, and whether it has been."""
    here = {"workspace": visit.workspace}
    if Call.objects.filter(**here).order_by("-pk").values("pk").first():
        return []
    return [
        ("Publish a package", _list("registry_package"), Bundle.objects.filter(**here).exclude(version="").exists()),
        ("Create an agent", _list("workspaces_agent"), Subject.objects.filter(kind=SubjectKind.AGENT, **here).exists()),
        ("Grant it a tool", _list("grants_grant"), Grant.objects.filter(**here).exists()),
        ("Call the tool in the Explorer", reverse("explorer", args=[visit.workspace.slug]), False),
    ]


def context(request: Any, given: dict[str, Any]) -> dict[str, Any]:
    workspace = navigation.current(request, navigation.workspaces(request.user))
    if workspace is None:
        return given
    visit = Visit(request, request.user, workspace)
    owner = can(visit.person, Permission.MANAGE_WORKSPACE, workspace)
    matters = [*_of_the_log(visit, owner=owner), *_of_calls(visit), *_of_connections(visit)]
    matters += _of_rules(visit) if owner else ()
    return given | {
        "slug": workspace.slug,
        "workspace": workspace,
        "matters": sorted(matters, key=lambda matter: ["bad", "warn", "info"].index(matter.tone)),
        "steps": _first_steps(visit) if owner else [],
        **usage.breakdown(visit, usage.Query(days=14, by="tool")),
    }


@page
def switch(visit: Visit) -> HttpResponse:
    """Make this the current workspace."""
    navigation.current(visit.request, [visit.workspace], visit.workspace.slug)
    return redirect("admin:index")
