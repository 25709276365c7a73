"""Secrets, which are set on the page of a package or an instance."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from unfold.widgets import UnfoldAdminPasswordWidget

from registry import selectors
from registry.models import Secret
from registry.services import secrets
from runtime.authoring.admin.base import OnPackage, instance_of
from workspaces.admin.base import WorkspaceAdmin
from workspaces.models import Permission, User
from workspaces.permissions import permitted


class _OnSecret(OnPackage):
    needs = Permission.MANAGE_SECRETS

    @classmethod
    def applies(cls, row: Any) -> bool:
        return bool(selectors.secret_states(instance_of(row)))

    def prepare(self) -> None:
        self.target = instance_of(self.row)
        self.states = selectors.secret_states(self.target)
        self.fields["name"] = forms.ChoiceField(label="Secret", choices=[(it.name, it.name) for it in self.states])
        self.order_fields(["name"])


class SetSecret(_OnSecret):
    title, icon = "Set a secret", "key"
    explanation = "The value can never be read back. It goes only to the hosts that the code declares now."
    value = forms.CharField(strip=False, widget=UnfoldAdminPasswordWidget({"autocomplete": "off"}))

    def perform(self, **given: Any) -> str:
        secret = secrets.set_secret(self.target, **given, actor=self.actor)
        return f"{secret} is set, for {', '.join(secret.hosts) or 'no host'}."


class ConfirmHosts(_OnSecret):
    title, icon = "Confirm hosts", "verified"
    explanation = "Code that can reach a host which is not confirmed doesn't get the secret."

    def prepare(self) -> None:
        super().prepare()
        hosts = sorted({host for state in self.states for host in state.unconfirmed_hosts})
        self.fields["hosts"] = forms.MultipleChoiceField(choices=[(host, host) for host in hosts])

    def perform(self, **given: Any) -> str:
        return f"{secrets.confirm_hosts(self.target, **given, actor=self.actor)} is confirmed for those hosts."


class DeleteSecret(_OnSecret):
    title, icon, dangerous = "Delete a secret", "key_off", True

    def perform(self, **given: Any) -> str:
        secrets.delete_secret(self.target, **given, actor=self.actor)
        return "The value was destroyed."


SECRET_OPERATIONS = [SetSecret, ConfirmHosts, DeleteSecret]


@admin.register(Secret)
class SecretAdmin(WorkspaceAdmin):
    list_display = fields = ["name", "instance", "confirmed_for", "set_by", "set_at"]

    def when_empty(self, person: User) -> str:
        if permitted(person, Permission.MANAGE_SECRETS, selectors.packages(person)).exists():
            return "Open a package of yours that declares a secret, and set it there."
        return "Secrets are listed only for those who manage them: a package's author, and the workspace's owners."

    def confirmed_for(self, secret: Secret) -> str:
        return ", ".join(secret.hosts) or "No host"

    def visible_to(self, person: User) -> QuerySet[Secret]:
        return selectors.secrets(person).select_related("instance", "set_by")
