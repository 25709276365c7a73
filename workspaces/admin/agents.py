"""Agents, workflows and tokens."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.utils import timezone

from workspaces import selectors
from workspaces.admin.base import BY_WORKSPACE, WorkspaceAdmin, lines, link
from workspaces.admin.operations import Operation, ShownOnce
from workspaces.models import Agent, Permission, Subject, SubjectKind, Token, User
from workspaces.permissions import can
from workspaces.services import agents, tokens


class SubjectField(forms.ModelChoiceField[Subject]):
    def __init__(self, subjects: QuerySet[Subject], **options: Any) -> None:
        live = subjects.filter(suspended_at=None).exclude(kind=SubjectKind.SESSION)
        super().__init__(live.select_related("workspace").order_by("workspace__name", "kind", "name"), **options)

    def label_from_instance(self, subject: Subject) -> str:
        return f"{subject.name} ({subject.kind} in {subject.workspace})"


class CreateAgent(Operation):
    title, icon, needs = "Create an agent", "add", Permission.CREATE_AGENT
    explanation = "You own it, and are responsible for its calls. It can call nothing until it is granted a tool."
    name = forms.CharField(max_length=200)
    kind = forms.ChoiceField(choices=[("agent", "Agent"), ("workflow", "Workflow: an automation, with no sessions")])

    def prepare(self) -> None:
        self.ask_for_workspace()

    def perform(self, **given: Any) -> ShownOnce:
        agent = agents.create_agent(**given, actor=self.actor)
        return ShownOnce(f"This is the token of {agent}.", tokens.issue_token(agent, actor=self.actor)[1])


class Suspend(Operation):
    title, icon, dangerous = "Suspend", "block", True
    explanation = "Its tokens, sessions and grants end for good. Its history stays."

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return not row.suspended_at and (row.person == person or can(person, Permission.MANAGE_AGENT, row))

    def perform(self, **given: Any) -> str:
        agents.suspend_agent(self.row, actor=self.actor)
        return f"{self.row} was suspended."


@admin.register(Agent)
class AgentAdmin(WorkspaceAdmin):
    list_display = ["name", "kind", "owner", "workspace", "state", "created_at"]
    fields = [*list_display, "access"]
    list_filter = [BY_WORKSPACE]
    search_fields = ["name", "person__email"]
    list_operations = [CreateAgent]
    row_operations = [Suspend]
    empty_text = "There are no agents yet. Create one, then grant it a tool."

    def visible_to(self, person: User) -> QuerySet[Subject]:
        return selectors.automations(person).select_related("person", "workspace")

    @admin.display(ordering="person__email")
    def owner(self, agent: Agent) -> str:
        return agent.person.email

    def state(self, agent: Agent) -> str:
        return f"Suspended on {agent.suspended_at:%Y-%m-%d}" if agent.suspended_at else "Active"

    def access(self, agent: Agent) -> str:
        return lines(
            [
                link("Grant it a tool", "grants_grant_do_granttool", subject=agent.pk),
                link("Its grants", "grants_grant_changelist", subject=agent.pk),
                link("Its definitions", "grants_definition_changelist", agent=agent.pk),
                link("Its tokens", "workspaces_token_changelist", subject=agent.pk),
            ]
        )


class IssueToken(Operation):
    title, icon = "Issue a token", "key"
    explanation = "For yourself, or for an agent that you own."
    name = forms.CharField(max_length=200, required=False, help_text="Where it will be used.")
    days = forms.IntegerField(
        label="Days until it expires",
        min_value=1,
        max_value=tokens.MAX_LIFETIME.days,
        initial=tokens.DEFAULT_LIFETIME.days,
    )

    def prepare(self) -> None:
        self.fields["subject"] = SubjectField(selectors.subjects(self.person).filter(person=self.person), label="For")
        self.order_fields(["subject"])

    def perform(self, **given: Any) -> ShownOnce:
        expires_at = timezone.now() + timedelta(days=given.pop("days"))
        token, secret = tokens.issue_token(**given, expires_at=expires_at, actor=self.actor)
        return ShownOnce(f"This is the token of {token.subject}.", secret)


class RevokeToken(Operation):
    title, icon, dangerous = "Revoke", "block", True
    explanation = "It stops working at once, and its calls that have not started never will."

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return not row.revoked_at

    def perform(self, **given: Any) -> str:
        tokens.revoke_token(self.row, actor=self.actor)
        return "The token was revoked."


@admin.register(Token)
class TokenAdmin(WorkspaceAdmin):
    list_display = ["__str__", "subject", "workspace", "state", "expires_at"]
    fields = ["name", "subject", "workspace", "state", "every_workspace", "created_at", "expires_at"]
    list_filter = [BY_WORKSPACE, "subject__kind"]
    search_fields = ["name", "subject__name"]
    list_operations = [IssueToken]
    row_operations = [RevokeToken]
    empty_text = "There are no tokens. Issue one for yourself or for an agent that you own."

    def visible_to(self, person: User) -> QuerySet[Token]:
        return selectors.tokens(person).select_related("workspace")

    def state(self, token: Token) -> str:
        if token.revoked_at:
            return f"Revoked on {token.revoked_at:%Y-%m-%d}"
        return "Valid" if token.expires_at > timezone.now() else "Expired"
