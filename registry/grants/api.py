"""Grants over REST."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from registry.grants import selectors, services
from registry.grants.models import Grant, Mode
from workspaces.api.base import WorkspaceViewSet
from workspaces.selectors import subject as find_subject


class GrantSerializer(serializers.ModelSerializer[Grant]):
    subject = serializers.CharField(source="subject.ref")
    tool = serializers.CharField(source="tool.name")

    class Meta:
        model = Grant
        fields = ["id", "subject", "tool", "mode", "expires_at", "created_at"]


class NewGrant(Body):
    subject = serializers.CharField()
    tool = serializers.CharField()
    mode = serializers.ChoiceField(
        Mode.choices,
        required=False,
        help_text="By default `allow` if the tool is read-only or has neither network nor secrets, or else `ask`.",
    )
    expires_at = serializers.DateTimeField(required=False, allow_null=True)


class Grants(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = GrantSerializer

    def visible(self) -> QuerySet[Grant]:
        return selectors.grants(self.actor.person).filter(revoked_at=None)

    @extend_schema(request=NewGrant, responses={201: GrantSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        body = NewGrant.read(request.data)
        grant = services.grant_tool(find_subject(self.workspace, body.pop("subject")), **body, actor=self.actor)
        return Response(GrantSerializer(grant).data, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Revoke a grant."""
        services.revoke_grant(self.get_object(), actor=self.actor)
        return Response(status=204)
