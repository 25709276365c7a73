"""Jobs in the admin site."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet

from runtime.calls import selectors
from runtime.calls.admin.calls import CallAdmin, Cancel, Close, Resolution
from runtime.calls.models import Call
from runtime.jobs.models import Job
from runtime.jobs.services import attach_task
from workspaces.actors import Actor
from workspaces.admin.base import UnlistedAdmin
from workspaces.models import User


class CancelJob(Cancel):
    title = "Stop this job"
    explanation = "Polling stops. The provider is not told, and may still finish the work and charge for it."


class Attach(Resolution):
    title, icon = "Give the provider's id", "link"
    explanation = (
        "If you find that the provider did start the work, polling goes on with its id. It is not started again."
    )
    task_id = forms.CharField(label="The provider's id", max_length=500)
    numeric = forms.BooleanField(label="The provider takes it as a number, not as text", required=False)
    note = forms.CharField(max_length=2000, required=False, widget=forms.Textarea({"rows": 3}))

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if given.pop("numeric") and "task_id" in given:
            given["task_id"] = forms.IntegerField().clean(given["task_id"])
        return given

    def perform(self, **given: Any) -> str:
        attach_task(self.row, **given, actor=self.actor)
        return "Polling goes on."


class JobCallAdmin(CallAdmin):
    """Lists the calls, since a job whose start has an unknown outcome has no `Job`."""

    list_display = ["admitted", "caller", "tool_name", "state", "polls", "responsible"]
    change_form_template = "jobs/job.html"
    row_operations = [CancelJob, Attach, Close]
    empty_text = "A job is the call of a tool that starts slow work at a provider, and polls it until it ends."

    def visible_to(self, person: User) -> QuerySet[Call]:
        return super().visible_to(person).filter(durable=True).prefetch_related("job")

    def polls(self, call: Call) -> int:
        return call.job.polls if hasattr(call, "job") else 0


@admin.register(Job)
class JobAdmin(UnlistedAdmin):
    list_display = fields = ["call", "polls", "failures", "deadline"]

    def visible_to(self, person: User) -> QuerySet[Job]:
        return Job.objects.filter(call__in=selectors.calls(Actor.of(person))).select_related("call")
