"""Agent definitions."""

from datetime import datetime
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet

from registry.grants import selectors
from registry.grants.definitions import publish_definition
from registry.grants.models import Definition, Grant
from registry.grants.terms import Terms, in_words
from workspaces.admin.agents import SubjectField
from workspaces.admin.base import BY_WORKSPACE, WorkspaceAdmin, lines
from workspaces.admin.operations import Operation
from workspaces.models import Permission, Subject, User
from workspaces.permissions import can
from workspaces.selectors import automations


class _Publishing(Operation):
    def publish(self, agent: Subject, grants: list[dict[str, Any]]) -> str:
        entries = [
            terms | {"expires_at": datetime.fromisoformat(terms["expires_at"])} if "expires_at" in terms else terms
            for terms in grants
        ]
        definition, changes = publish_definition(agent, entries, actor=self.actor)
        return f"{definition} is in force." if changes else f"Nothing changed: {definition} was already in force."


class Publish(_Publishing):
    title, icon, needs = "Publish a definition", "publish", Permission.CREATE_AGENT
    explanation = "The grants that the agent holds now become its next version, to which you can return later."

    def prepare(self) -> None:
        self.fields["agent"] = SubjectField(automations(self.person))

    def perform(self, **given: Any) -> str:
        agent = given["agent"]
        held = selectors.in_state(Grant.objects.filter(subject=agent), "in_force").select_related("tool")
        return self.publish(agent, [Terms.of(grant).as_json() for grant in held])


class Restore(_Publishing):
    title, icon = "Return to this version", "history"
    explanation = "The agent's grants become exactly these, as a new version. A deny that was given by hand stays."

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return row.agent.person == person or can(person, Permission.MANAGE_AGENT, row.agent)

    def perform(self, **given: Any) -> str:
        return self.publish(self.row.agent, self.row.grants)


@admin.register(Definition)
class DefinitionAdmin(WorkspaceAdmin):
    list_display = ["agent", "version", "size", "published_by", "workspace", "created_at"]
    fields = ["agent", "version", "contents", "published_by", "workspace", "created_at"]
    list_filter = [BY_WORKSPACE]
    search_fields = ["agent__name"]
    list_operations = [Publish]
    row_operations = [Restore]
    empty_text = "There are no definitions. Publish an agent's grants here, or use `toolcrib apply`."

    def visible_to(self, person: User) -> QuerySet[Definition]:
        return selectors.definitions(person).select_related("workspace")

    @admin.display(description="grants")
    def size(self, definition: Definition) -> int:
        return len(definition.grants)

    @admin.display(description="grants")
    def contents(self, definition: Definition) -> str:
        return lines(map(in_words, definition.grants))
