"""Tokens."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from workspaces import selectors
from workspaces.api.base import WorkspaceViewSet
from workspaces.models import Token
from workspaces.services import tokens


class TokenSerializer(serializers.ModelSerializer[Token]):
    subject = serializers.CharField(source="subject.ref")
    token = serializers.CharField(required=False, help_text="Shown once, on creation.")

    class Meta:
        model = Token
        fields = ["id", "subject", "name", "every_workspace", "created_at", "expires_at", "revoked_at", "token"]


class NewToken(Body):
    subject = serializers.CharField(required=False, help_text="An agent that you own. By default, yourself.")
    name = serializers.CharField(max_length=200, required=False)
    expires_at = serializers.DateTimeField(required=False, help_text="By default, in 90 days.")
    every_workspace = serializers.BooleanField(required=False)


class Tokens(mixins.ListModelMixin, WorkspaceViewSet):
    serializer_class = TokenSerializer

    def visible(self) -> QuerySet[Token]:
        return selectors.tokens(self.actor.person)

    @extend_schema(request=NewToken, responses={201: TokenSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        body = NewToken.read(request.data)
        subject = selectors.subject(self.workspace, body.pop("subject", self.actor.ref))
        token, secret = tokens.issue_token(subject, **body, actor=self.actor)
        return Response({**TokenSerializer(token).data, "token": secret}, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Revoke a token."""
        tokens.revoke_token(self.get_object(), actor=self.actor)
        return Response(status=204)
