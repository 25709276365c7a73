"""Reading requests, rules and channels."""

from django.db.models import F, Func, IntegerField, OuterRef, Prefetch, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce

from audit.models import Payload
from foundation.outbox import CONCLUDED
from registry.models import Tool
from runtime.approvals.models import Channel, Decision, Notification, Request, RequestStatus, Rule
from runtime.approvals.prompts import Prompt
from runtime.approvals.rules import applying_to, deciders
from workspaces.models import Permission, User, Workspace
from workspaces.permissions import permitted, workspaces_of


def requests(person: User | None) -> QuerySet[Request]:
    """Those of tools that the person may approve, and those of calls for which they are responsible."""
    return Request.objects.filter(
        Q(tool__in=permitted(person, Permission.APPROVE_CALL, Tool.objects.all()))
        | Q(person=person, workspace__in=workspaces_of(person))
    )


def waiting(person: User, workspace: Workspace) -> QuerySet[Request]:
    return requests(person).filter(workspace=workspace, status=RequestStatus.PENDING)


def _content(event: str) -> Subquery:
    return Subquery(Payload.objects.filter(event=OuterRef(event)).values("content"))


def in_full(found: QuerySet[Request]) -> QuerySet[Request]:
    """Add `arguments`, `prompt` and `preview` as JSON text, `quorum`, and each decision's `details`."""
    rules = applying_to(OuterRef("workspace"), OuterRef("tool"))
    decisions = Decision.objects.select_related("person").annotate(details=F("event__payload__details")).order_by("pk")
    return (
        found.select_related("subject", "person", "tool")
        .prefetch_related(Prefetch("decisions", decisions))
        .annotate(
            arguments=_content("arguments_event"),
            prompt=_content("prompt_event"),
            preview=_content("preview_event"),
            quorum=Coalesce(Subquery(rules.values("quorum")[:1]), Value(1)),
        )
    )


def prompt_of(request: Request) -> Prompt | None:
    if request.prompt_event_id is None:
        return None
    return Prompt.parse(Payload.objects.get(event=request.prompt_event_id).content.encode())


def rules(person: User | None) -> QuerySet[Rule]:
    """With `deciders`: how many people may decide now. Under the quorum, no call can be approved."""
    if person is None:
        return Rule.objects.none()
    people = deciders(*(OuterRef(OuterRef(name)) for name in ("workspace", "tool", "pk")))
    count = people.values(count=Func("pk", function="COUNT", output_field=IntegerField()))
    return (
        Rule.objects.filter(workspace__in=workspaces_of(person))
        .select_related("tool")
        .prefetch_related("approvers", "groups")
        .annotate(deciders=Subquery(count))
    )


def channels(person: User | None) -> QuerySet[Channel]:
    latest = Notification.objects.filter(CONCLUDED, channel=OuterRef("pk")).order_by("-pk")
    return permitted(person, Permission.MANAGE_WORKSPACE, Channel.objects.all()).annotate(
        last_error=Subquery(latest.values("error")[:1])
    )
