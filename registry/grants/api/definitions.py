"""Agent definitions."""

from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from registry.grants import definitions, selectors
from registry.grants.api.grants import GrantTerms
from registry.grants.models import Definition
from workspaces.api.base import WorkspaceViewSet
from workspaces.selectors import agent as find_agent

MAX_ENTRIES = 2000


class ChangeSerializer(serializers.Serializer[Any]):
    action = serializers.ChoiceField(["add", "change", "remove"])
    kind = serializers.CharField()
    name = serializers.CharField()
    detail = serializers.CharField()


class DefinitionSerializer(serializers.ModelSerializer[Definition]):
    agent = serializers.CharField(source="agent.ref")
    published_by = serializers.CharField(source="published_by.ref")
    changes = ChangeSerializer(many=True, required=False, help_text="On publishing: what it changed.")

    class Meta:
        model = Definition
        fields = ["id", "agent", "version", "grants", "published_by", "created_at", "changes"]


class NewDefinition(Body):
    agent = serializers.CharField(help_text="An agent or a workflow, as KIND:ID or KIND:NAME.")
    grants = serializers.ListField(child=GrantTerms(), max_length=MAX_ENTRIES)


class DefinitionFilters(django_filters.FilterSet):
    agent = django_filters.CharFilter(method="by_agent")

    def by_agent(self, found: QuerySet[Definition], name: str, ref: str) -> QuerySet[Definition]:
        return found.filter(agent=find_agent(self.request.parser_context["view"].workspace, ref))


class Definitions(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = DefinitionSerializer
    filterset_class = DefinitionFilters

    def visible(self) -> QuerySet[Definition]:
        return selectors.definitions(self.actor.person)

    @extend_schema(request=NewDefinition, responses={201: DefinitionSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """Publish the next version of an agent's grants. To roll back, publish an earlier version's `grants`."""
        body = NewDefinition.read(request.data)
        agent = find_agent(self.workspace, body["agent"])
        definition, changes = definitions.publish_definition(agent, body["grants"], actor=self.actor)
        reply = {**DefinitionSerializer(definition).data, "changes": ChangeSerializer(changes, many=True).data}
        return Response(reply, status=201)
