"""Authoring agents, and the proposals that they bring to approvers."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request as HttpRequest
from rest_framework.response import Response

from runtime.approvals import selectors as approvals
from runtime.approvals.models import Request
from runtime.authoring.api import shapes
from runtime.authoring.selectors import proposals
from runtime.authoring.services.agents import create_authoring_agent
from workspaces.api.agents import AgentSerializer, NewAgent
from workspaces.api.base import WorkspaceViewSet


class AuthoringAgents(WorkspaceViewSet):
    @extend_schema(request=NewAgent, responses={201: AgentSerializer})
    def create(self, request: HttpRequest, **path: Any) -> Response:
        """Create an agent that you own, with a token and grants of all the management tools."""
        agent, token = create_authoring_agent(self.workspace, **NewAgent.read(request.data), actor=self.actor)
        return Response({**AgentSerializer(agent).data, "token": token}, status=201)


class Proposals(WorkspaceViewSet):
    def visible(self) -> QuerySet[Request]:
        return approvals.requests(self.actor.person)

    @extend_schema(responses=shapes.ProposalSerializer)
    @action(["GET"], detail=True)
    def proposal(self, request: HttpRequest, **path: Any) -> Response:
        """Every source file and permission of the draft that a management tool's call froze."""
        return Response(shapes.ProposalSerializer(proposals.proposal(self.actor.person, self.get_object().id)).data)
