"""Notification channels."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from unfold.widgets import UnfoldAdminPasswordWidget

from runtime.approvals import selectors
from runtime.approvals.admin.forms import Setting
from runtime.approvals.models import Channel
from runtime.approvals.services import channels
from workspaces.admin.base import WorkspaceAdmin, last_attempt
from workspaces.models import User


class AddChannel(Setting):
    title, icon = "Add a channel", "add"
    explanation = "Each new request is announced there, with a link and without its arguments."
    name = forms.CharField(max_length=100)
    url = forms.CharField(
        label="Address",
        max_length=2000,
        widget=UnfoldAdminPasswordWidget({"autocomplete": "off"}),
        help_text="An Apprise address, such as slack://TOKEN/CHANNEL. It is stored encrypted, and never shown again.",
    )

    def prepare(self) -> None:
        self.ask_for_workspace()

    def perform(self, **given: Any) -> str:
        return f"{channels.add_channel(**given, actor=self.actor)} was added."


class RemoveChannel(Setting):
    title, icon, dangerous = "Remove", "delete", True
    explanation = "Requests are no longer announced there."

    def perform(self, **given: Any) -> str:
        channels.remove_channel(self.row, actor=self.actor)
        return f"{self.row} was removed."


@admin.register(Channel)
class ChannelAdmin(WorkspaceAdmin):
    list_display = fields = ["name", "service", "workspace", "last_attempt"]
    last_attempt = staticmethod(last_attempt)
    list_operations = [AddChannel]
    row_operations = [RemoveChannel]
    empty_text = "Add a channel, and approvers hear of new requests in their chat."

    def visible_to(self, person: User) -> QuerySet[Channel]:
        return selectors.channels(person).select_related("workspace")
