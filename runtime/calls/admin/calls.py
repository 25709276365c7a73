"""Calls: looking at them, cancelling them, and resolving those whose outcome is unknown."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from unfold.paginator import InfinitePaginator

from audit.models import Payload
from foundation.display import badge, duration, minute, moment
from runtime.calls import selectors
from runtime.calls.models import UNSETTLED, Call
from runtime.calls.services.calls import cancel, close_unknown
from runtime.calls.states import OPEN, Status
from workspaces.actors import Actor
from workspaces.admin.base import WorkspaceAdmin
from workspaces.admin.operations import Operation
from workspaces.models import Permission, User
from workspaces.permissions import can, workspaces_of


class Cancel(Operation):
    title, icon, dangerous = "Stop this call", "block", True
    explanation = "One that waits never runs. One that is running is stopped, but what it has already done stays done."

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return row.status in OPEN

    def perform(self, **given: Any) -> str:
        cancel(self.row, actor=self.actor)
        return "The call is cancelled, or has been told to stop."


class Resolution(Operation):
    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        unresolved = row.status == Status.OUTCOME_UNKNOWN and not row.resolved_at
        return unresolved and can(person, Permission.MANAGE_WORKSPACE, row.workspace)


class Close(Resolution):
    title, icon = "Close with a note", "task_alt"
    explanation = "Nothing is run again. The note goes into the audit log."
    note = forms.CharField(label="What did you find out?", max_length=2000, widget=forms.Textarea({"rows": 4}))

    def perform(self, **given: Any) -> str:
        close_unknown(self.row, **given, actor=self.actor)
        return "The call is resolved."


class State(admin.SimpleListFilter):
    title = parameter_name = "state"
    # Each names what lets PostgreSQL use a partial index, where there is one.
    _STATES = {
        "unresolved": ("Outcome unknown, to resolve", UNSETTLED & Q(status=Status.OUTCOME_UNKNOWN)),
        "waiting": ("Waiting on people", UNSETTLED & ~Q(status=Status.OUTCOME_UNKNOWN)),
        **{
            status.value: (status.label.capitalize(), Q(status=status))
            for status in Status
            if not status.startswith("pending")
        },
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, label) for name, (label, _) in self._STATES.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Call]) -> QuerySet[Call]:
        _, wanted = self._STATES.get(self.value() or "", ("", Q()))
        return queryset.filter(wanted)


class InWorkspace(admin.SimpleListFilter):
    """Django's own filter would read every call to find its choices."""

    title = parameter_name = "workspace"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return list(workspaces_of(request.user).order_by("name").values_list("slug", "name"))

    def queryset(self, request: Any, queryset: QuerySet[Call]) -> QuerySet[Call]:
        chosen = self.value() and workspaces_of(request.user).filter(slug=self.value()).first()
        return queryset.filter(workspace=chosen) if chosen else queryset


@admin.register(Call)
class CallAdmin(WorkspaceAdmin):
    list_display = ["admitted", "caller", "tool_name", "state", "responsible", "cpu"]
    list_filter = [State, InWorkspace]
    sortable_by = ()
    paginator = InfinitePaginator
    fields = ["status"]
    change_form_template = "calls/call.html"
    row_operations = [Cancel, Close]
    empty_text = "Calls appear here once an agent makes them. Make one in the Explorer."

    def visible_to(self, person: User) -> QuerySet[Call]:
        # Fetched apart, and not joined, so that only the rows of one page are read.
        return selectors.calls(Actor.of(person)).prefetch_related("subject", "agent", "tool", "person")

    def heading(self, row: Call) -> str:
        return f"{row.tool.name}, {minute(row.created_at)}"

    def render_change_form(self, request: Any, context: dict[str, Any], *args: Any, **options: Any) -> HttpResponse:
        call = context["original"]
        own = selectors.own_calls(Actor.of(request.user)).filter(pk=call.pk).exists()
        arguments = Payload.objects.filter(event=call.arguments_event_id).values_list("content", flat=True)
        context |= {
            "call": call,
            "slug": call.workspace.slug,
            "own": own,
            "report": selectors.report(selectors.with_reports(Call.objects.all(), outcomes=own).get(pk=call.pk)),
            "arguments": arguments.first() if own else None,
            "reviews": can(request.user, Permission.REVIEW_LOG, call.workspace),
        }
        return super().render_change_form(request, context, *args, **options)

    def admitted(self, call: Call) -> str:
        return moment(call.created_at)

    def caller(self, call: Call) -> str:
        return (call.agent or call.subject).name

    @admin.display(description="tool")
    def tool_name(self, call: Call) -> str:
        return call.tool.name

    def state(self, call: Call) -> str:
        return badge("resolved" if call.resolved_at else call.status)

    @admin.display(description="for")
    def responsible(self, call: Call) -> str:
        return call.person.email

    @admin.display(description="CPU time")
    def cpu(self, call: Call) -> str:
        return duration(call.cpu_us) if call.cpu_us else ""
