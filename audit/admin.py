"""The log in the admin site. Owners set retention, legal holds and export schedules here, through the services."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.html import format_html
from unfold.paginator import InfinitePaginator
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from audit import conf, privacy
from audit.access import Reader, access
from audit.exports import schedules
from audit.models import Event, Export, Head, Leaf, Log, Payload, Schedule, Tally
from foundation.admin_base import ReadOnlyAdmin
from foundation.display import counted
from foundation.errors import Refusal


def _reviewed(person: Any) -> list[Any]:
    """As values, so that PostgreSQL plans for these logs' own sizes."""
    return list(access().logs(person).values_list("pk", flat=True))


class OfLog(ReadOnlyAdmin):
    """Rows of the logs that a person may review, each shown with its workspace."""

    log_field = "log_id"

    def visible_to(self, person: Any) -> QuerySet[Any]:
        return self.model._default_manager.filter(**{f"{self.log_field}__in": _reviewed(person)})

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listed = super().get_changelist_instance(request)
        slugs = access().slugs({getattr(row, self.log_field) for row in listed.result_list})
        for row in listed.result_list:
            row.slug = slugs[getattr(row, self.log_field)]
        return listed

    def workspace(self, row: Any) -> str:
        log_id = getattr(row, self.log_field)
        return getattr(row, "slug", None) or access().slugs([log_id])[log_id]


class Managed(OfLog):
    """Those who run a workspace may change these."""

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        logs = access().logs(request.user, manage=True)
        return (logs if obj is None else logs.filter(pk=getattr(obj, self.log_field))).exists()

    def manager(self, request: HttpRequest, row: Any) -> Reader:
        return access().reader(request, self.workspace(row), manage=True)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Refusal as refusal:
            messages.error(request, refusal.message)
            return HttpResponseRedirect(request.path)


class RetentionForm(forms.ModelForm[Log]):
    reason = forms.CharField(
        required=False, max_length=2000, widget=UnfoldAdminTextInputWidget, help_text="Recorded with the change."
    )


@admin.register(Log)
class LogAdmin(Managed):
    log_field = "id"
    form = RetentionForm
    list_display = ["workspace", "retention_days", "legal_hold", "review"]
    readonly_fields = ["workspace"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["workspace", "retention_days", "legal_hold", *["reason"] * self.has_change_permission(request, obj)]

    def heading(self, row: Log) -> str:
        return f"Log of {self.workspace(row)}"

    def review(self, log: Log) -> str:
        return format_html('<a href="/w/{}/review/">Open the log</a>', self.workspace(log))

    def save_model(self, request: HttpRequest, obj: Log, form: Any, change: bool) -> None:
        privacy.set_retention(self.manager(request, obj), **{key: form.cleaned_data[key] for key in form.changed_data})


@admin.register(Schedule)
class ScheduleAdmin(Managed):
    empty_text = "Add a schedule, and the log is delivered to storage outside this server."
    list_display = ["__str__", "workspace", "format", "enabled", "due_at", "state"]
    actions = ["run_now"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*self.get_readonly_fields(request, obj), *["log"] * (obj is None), *schedules.FIELDS]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["workspace", "state", "folder", "due_at"] if obj else []

    def formfield_for_dbfield(self, db_field: Any, request: Any, **kwargs: Any) -> Any:
        if db_field.name == "destination":
            choices = [(name, name) for name in conf.DESTINATIONS]
            return forms.ChoiceField(choices=choices, widget=UnfoldAdminSelectWidget, help_text=db_field.help_text)
        if db_field.name == "log":
            logs = access().logs(request.user, manage=True)
            slugs = access().slugs(logs.values_list("pk", flat=True))
            field = forms.ModelChoiceField(logs, label="Workspace", empty_label=None, widget=UnfoldAdminSelectWidget)
            field.choices = sorted(slugs.items(), key=lambda choice: choice[1])
            return field
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def state(self, schedule: Schedule) -> str:
        if schedule.failures:
            return f"Failed {counted(schedule.failures, 'time')} in a row. {schedule.error}"
        return "Working" if schedule.enabled else "Off"

    def save_model(self, request: HttpRequest, obj: Schedule, form: Any, change: bool) -> None:
        fields, manager = {name: form.cleaned_data[name] for name in schedules.FIELDS}, self.manager(request, obj)
        if change:
            schedules.change_schedule(manager, obj.id, **fields)
        else:
            obj.id = schedules.create_schedule(manager, **fields).id

    @admin.action(description="Export now", permissions=["change"])
    def run_now(self, request: HttpRequest, chosen: QuerySet[Schedule]) -> None:
        for schedule in chosen:
            try:
                schedules.change_schedule(self.manager(request, schedule), schedule.id)
            except Refusal as refusal:
                messages.error(request, f"{schedule}: {refusal.message}")
            else:
                messages.success(request, f"{schedule}: {'due now' if schedule.enabled else 'it is switched off'}.")


@admin.register(Export)
class ExportAdmin(OfLog):
    list_display = ["__str__", "workspace", "actor", "format", "start", "end", "status"]


@admin.register(Head)
class HeadAdmin(OfLog):
    list_display = ["workspace", "size", "sealed_at", "checked_at", "alarm"]
    exclude = ["peaks"]


@admin.register(Event)
class EventAdmin(OfLog):
    paginator = InfinitePaginator
    list_display = ["time", "workspace", "type", "actor", "call"]


@admin.register(Leaf)
class LeafAdmin(OfLog):
    paginator = InfinitePaginator
    list_display = ["index", "workspace", "event_id"]
    exclude = ["nodes"]


@admin.register(Tally)
class TallyAdmin(OfLog):
    list_display = ["day", "workspace", "kind", "tool", "key", "count"]


@admin.register(Payload)
class PayloadAdmin(ReadOnlyAdmin):
    """Content is shown only where reading it is recorded."""

    paginator = InfinitePaginator
    list_display = ["event_id", "event"]
    list_select_related = ["event"]
    fields = ["event", "person", "details"]

    def visible_to(self, person: Any) -> QuerySet[Payload]:
        return Payload.objects.filter(event__log__in=_reviewed(person)).defer("content")
