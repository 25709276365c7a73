"""Webhooks."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet

from runtime.calls import selectors
from runtime.calls.models import Delivery, Webhook
from runtime.calls.services.webhooks import add_webhook, remove_webhook
from workspaces.admin.agents import SubjectField
from workspaces.admin.base import UnlistedAdmin, WorkspaceAdmin, last_attempt
from workspaces.admin.operations import Operation, ShownOnce
from workspaces.models import User
from workspaces.selectors import subjects


class AddWebhook(Operation):
    title, icon = "Add a webhook", "add"
    explanation = "It is told, with a signature, how the waiting calls and the jobs of you or your agent end."
    url = forms.CharField(
        label="Address", max_length=2000, help_text="It starts with https://, and is stored encrypted."
    )

    def prepare(self) -> None:
        self.fields["subject"] = SubjectField(subjects(self.person).filter(person=self.person), label="For")
        self.order_fields(["subject"])

    def perform(self, **given: Any) -> ShownOnce:
        hook, secret = add_webhook(**given, actor=self.actor)
        return ShownOnce(f"This is the signing secret for {hook}.", secret)


class RemoveWebhook(Operation):
    title, icon, dangerous = "Remove", "delete", True
    explanation = "Nothing more is sent there."

    def perform(self, **given: Any) -> str:
        remove_webhook(self.row, actor=self.actor)
        return "The webhook was removed."


@admin.register(Webhook)
class WebhookAdmin(WorkspaceAdmin):
    list_display = fields = ["host", "subject", "workspace", "last_attempt"]
    last_attempt = staticmethod(last_attempt)
    list_operations = [AddWebhook]
    row_operations = [RemoveWebhook]
    empty_text = "Add a webhook, and an agent need not poll for calls that wait on people, or for jobs."

    def visible_to(self, person: User) -> QuerySet[Webhook]:
        return selectors.webhooks(person).select_related("workspace")


@admin.register(Delivery)
class DeliveryAdmin(UnlistedAdmin):
    list_display = fields = ["created_at", "webhook", "sent_at", "attempts", "error"]

    def visible_to(self, person: User) -> QuerySet[Delivery]:
        deliveries = Delivery.objects.filter(webhook__in=selectors.webhooks(person).values("pk"))
        return deliveries.select_related("webhook__subject")
