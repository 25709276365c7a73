"""The caller, and their workspaces."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, views, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from workspaces import selectors
from workspaces.authentication import actor_of
from workspaces.models import Token, Workspace
from workspaces.services.tokens import issue_token
from workspaces.services.workspaces import SETTINGS, change_settings, create_workspace


class MeSerializer(serializers.Serializer[Token]):
    subject = serializers.CharField(source="subject.ref")
    name = serializers.CharField(source="subject.name")
    workspace = serializers.CharField(source="workspace.slug")
    token_id = serializers.UUIDField(source="id")
    expires_at = serializers.DateTimeField()


class Me(views.APIView):
    @extend_schema(responses=MeSerializer)
    def get(self, request: Request) -> Response:
        """Who holds this token."""
        return Response(MeSerializer(actor_of(request).token).data)


class WorkspaceSerializer(serializers.ModelSerializer[Workspace]):
    token = serializers.CharField(
        required=False, help_text="On creation, if the creator's token is bound to another workspace: one for this."
    )

    class Meta:
        model = Workspace
        fields = ["id", "slug", *SETTINGS, "created_at", "token"]


class NewWorkspace(Body):
    slug = serializers.RegexField(
        r"^[a-z0-9][a-z0-9_-]*$", max_length=48, error_messages={"invalid": "Use lower-case letters, digits, - and _."}
    )
    name = serializers.CharField(max_length=200)


class WorkspaceSettings(Body):
    name = serializers.CharField(max_length=200, required=False)
    independent_approval = serializers.BooleanField(required=False)
    independent_publishing = serializers.BooleanField(required=False)
    require_mfa = serializers.BooleanField(required=False)


class Workspaces(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[Workspace]):
    queryset = Workspace.objects.none()
    serializer_class = WorkspaceSerializer
    lookup_field = "slug"

    def get_queryset(self) -> QuerySet[Workspace]:
        return selectors.workspaces(actor_of(self.request))

    @extend_schema(request=NewWorkspace, responses={201: WorkspaceSerializer})
    @transaction.atomic
    def create(self, request: Request, **path: Any) -> Response:
        """Create a workspace, and become its owner."""
        actor = actor_of(request)
        workspace = create_workspace(**NewWorkspace.read(request.data), actor=actor)
        reply = WorkspaceSerializer(workspace).data
        if actor.token and not actor.token.every_workspace:
            _, reply["token"] = issue_token(selectors.own_subject(actor, workspace), actor=actor)
        return Response(reply, status=201)

    @extend_schema(request=WorkspaceSettings)
    def partial_update(self, request: Request, **path: Any) -> Response:
        """Change a workspace's name or settings."""
        change_settings(self.get_object(), **WorkspaceSettings.read(request.data), actor=actor_of(request))
        return self.retrieve(request)
