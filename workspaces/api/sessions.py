"""Sessions and turns."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from workspaces import selectors
from workspaces.api.base import WorkspaceViewSet
from workspaces.models import Subject, Turn
from workspaces.services import sessions


class SessionSerializer(serializers.ModelSerializer[Subject]):
    subject = serializers.CharField(source="ref")
    agent = serializers.CharField(source="agent.ref")
    started_by = serializers.CharField(source="started_by.ref")
    ended_at = serializers.DateTimeField(source="suspended_at", allow_null=True)
    token = serializers.CharField(required=False, help_text="Shown once, on starting and on renewing.")

    class Meta:
        model = Subject
        fields = [
            *("id", "subject", "name", "agent", "started_by", "shared", "turn"),
            *("created_at", "expires_at", "ended_at", "token"),
        ]


class Lifetime(Body):
    seconds = serializers.IntegerField(required=False, help_text="How long the token lasts. By default, an hour.")


class NewSession(Lifetime):
    agent = serializers.CharField(help_text="agent:ID or agent:NAME")
    name = serializers.CharField(max_length=200, required=False)
    shared = serializers.BooleanField(required=False, help_text="Let anyone who may use the agent open turns.")


class Sessions(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = SessionSerializer

    def visible(self) -> QuerySet[Subject]:
        return selectors.sessions(self.actor.person).select_related("agent", "started_by")

    @extend_schema(request=NewSession, responses={201: SessionSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """Start a session of an agent, with a short-lived token."""
        body = NewSession.read(request.data)
        agent = selectors.agent(self.workspace, body.pop("agent"))
        session, secret = sessions.start_session(agent, **body, actor=self.actor)
        return Response({**SessionSerializer(session).data, "token": secret}, status=201)

    @extend_schema(request=Lifetime)
    @action(detail=True, methods=["post"])
    def renew(self, request: Request, **path: Any) -> Response:
        """Get another token for a session that you started."""
        session = self.get_object()
        secret = sessions.renew_session(session, **Lifetime.read(request.data), actor=self.actor)
        return Response({**SessionSerializer(session).data, "token": secret})

    def destroy(self, request: Request, **path: Any) -> Response:
        """End a session. Its calls that have not started never will."""
        sessions.end_session(self.get_object(), actor=self.actor)
        return Response(status=204)


class TurnSerializer(serializers.ModelSerializer[Turn]):
    sender = serializers.CharField(source="sender.ref")
    opened_by = serializers.CharField(source="opened_by.ref")

    class Meta:
        model = Turn
        fields = ["id", "session", "sender", "opened_by", "created_at", "closed_at"]


class NewTurn(Body):
    sender = serializers.CharField(required=False, help_text="For a host: user:ID or user:EMAIL. By default, you.")


class Turns(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = TurnSerializer

    def _session(self) -> Subject:
        visible = selectors.sessions(self.actor.person).filter(workspace=self.workspace)
        return get_object_or_404(visible, pk=self.kwargs["session_id"])

    def visible(self) -> QuerySet[Turn]:
        turns = self._session().turns if self.actor.ref else Turn.objects
        return turns.select_related("sender", "opened_by")

    @extend_schema(request=NewTurn, responses={201: TurnSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """Open a turn. Until it is closed or the next one opens, its sender is responsible for the session's calls."""
        self.actor.only_a_person("open a turn: an agent can't name its own sender")
        session, ref = self._session(), NewTurn.read(request.data).get("sender")
        sender = selectors.member(self.workspace, ref).person if ref else None
        return Response(TurnSerializer(sessions.open_turn(session, sender=sender, actor=self.actor)).data, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Close a turn."""
        sessions.close_turn(self.get_object(), actor=self.actor)
        return Response(status=204)
