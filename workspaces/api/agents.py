"""Agents and workflows."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from workspaces import selectors
from workspaces.api.base import WorkspaceViewSet
from workspaces.models import Subject, SubjectKind
from workspaces.services import agents
from workspaces.services.tokens import issue_token


class AgentSerializer(serializers.ModelSerializer[Subject]):
    subject = serializers.CharField(source="ref")
    owner = serializers.CharField(source="person.ref")
    token = serializers.CharField(required=False, help_text="Shown once, on creation.")

    class Meta:
        model = Subject
        fields = ["id", "subject", "name", "owner", "created_at", "suspended_at", "token"]


class NewAgent(Body):
    name = serializers.CharField(max_length=200)


class Agents(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = AgentSerializer
    filterset_fields = ["name"]
    kind = SubjectKind.AGENT

    def visible(self) -> QuerySet[Subject]:
        return selectors.subjects(self.actor.person).filter(kind=self.kind).select_related("person")

    @extend_schema(request=NewAgent, responses={201: AgentSerializer})
    @transaction.atomic
    def create(self, request: Request, **path: Any) -> Response:
        """Create one that you own, with its first token."""
        agent = agents.create_agent(self.workspace, **NewAgent.read(request.data), kind=self.kind, actor=self.actor)
        _, secret = issue_token(agent, actor=self.actor)
        return Response({**AgentSerializer(agent).data, "token": secret}, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Suspend it for good. Its tokens, sessions and grants end, and its history stays."""
        agents.suspend_agent(self.get_object(), actor=self.actor)
        return Response(status=204)


class Workflows(Agents):
    """An automation's identity. It holds tokens and grants as an agent does, and has no sessions."""

    kind = SubjectKind.WORKFLOW
