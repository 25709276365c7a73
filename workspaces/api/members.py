"""Members and invitations."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, permissions, serializers, views
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from workspaces import credentials, selectors
from workspaces.actors import Actor
from workspaces.api.base import WorkspaceViewSet
from workspaces.authentication import actor_of
from workspaces.models import Invitation, Role, Subject
from workspaces.services import invitations, members
from workspaces.services.tokens import issue_token


class MemberSerializer(serializers.Serializer[Subject]):
    id = serializers.UUIDField()
    subject = serializers.CharField(source="ref")
    email = serializers.EmailField(source="person.email")
    roles = serializers.ListField(child=serializers.ChoiceField(Role.choices))


class Roles(Body):
    roles = serializers.MultipleChoiceField(choices=Role.choices, allow_empty=False)


class Members(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = MemberSerializer

    def visible(self) -> QuerySet[Subject]:
        return selectors.members(self.actor.person)

    @extend_schema(request=Roles)
    def update(self, request: Request, **path: Any) -> Response:
        """Replace a member's roles."""
        members.set_roles(self.get_object(), **Roles.read(request.data), actor=self.actor)
        return self.retrieve(request)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Remove a member, or leave. Their tokens, permissions and grants end, and their agents are suspended."""
        members.remove_member(self.get_object(), actor=self.actor)
        return Response(status=204)


class InvitationSerializer(serializers.ModelSerializer[Invitation]):
    code = serializers.CharField(required=False, help_text="Shown once. Give it to the person invited.")
    link = serializers.URLField(required=False, help_text="Shown once. The page on which they can join.")

    class Meta:
        model = Invitation
        fields = ["id", "email", "roles", "expires_at", "closed_at", "code", "link"]


class NewInvitation(Roles):
    email = serializers.EmailField(max_length=254)


class Invitations(mixins.ListModelMixin, WorkspaceViewSet):
    serializer_class = InvitationSerializer

    def visible(self) -> QuerySet[Invitation]:
        return selectors.invitations(self.actor.person)

    @extend_schema(request=NewInvitation, responses={201: InvitationSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        invitation, code = invitations.invite(self.workspace, **NewInvitation.read(request.data), actor=self.actor)
        shown_once = {"code": code, "link": invitations.link_for(code)}
        return Response({**InvitationSerializer(invitation).data, **shown_once}, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Withdraw an invitation."""
        invitations.withdraw_invitation(self.get_object(), actor=self.actor)
        return Response(status=204)


class Acceptance(Body):
    code = serializers.CharField(max_length=100)
    password = serializers.CharField(max_length=256, default="", trim_whitespace=False, help_text="For a new account.")


class Joined(serializers.Serializer[Any]):
    workspace = serializers.CharField()
    subject = serializers.CharField()
    token = serializers.CharField(help_text="Shown once.")


class AcceptInvitation(views.APIView):
    permission_classes = [permissions.AllowAny]

    @extend_schema(request=Acceptance, responses={201: Joined})
    @transaction.atomic
    def post(self, request: Request) -> Response:
        """Join a workspace. Someone who already has an account sends one of its tokens instead of a password."""
        actor = actor_of(request) if request.user else None
        body = Acceptance.read(request.data)
        digest = credentials.digest_of(body["code"])
        member = invitations.accept_invitation(digest, password=body["password"], actor=actor)
        _, secret = issue_token(member, actor=Actor.of(member.person))
        return Response({"workspace": member.workspace.slug, "subject": member.ref, "token": secret}, status=201)
