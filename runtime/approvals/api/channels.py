"""Notification channels."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from runtime.approvals import selectors
from runtime.approvals.models import Channel
from runtime.approvals.services import channels
from workspaces.api.base import WorkspaceViewSet


class ChannelSerializer(serializers.ModelSerializer[Channel]):
    last_error = serializers.CharField(allow_null=True, allow_blank=True)

    class Meta:
        model = Channel
        fields = ["id", "name", "service", "last_error", "created_at"]


class NewChannel(Body):
    name = serializers.CharField(max_length=100)
    url = serializers.CharField(max_length=2000, write_only=True, help_text="An Apprise address.")


class Channels(mixins.ListModelMixin, WorkspaceViewSet):
    serializer_class = ChannelSerializer

    def visible(self) -> QuerySet[Channel]:
        return selectors.channels(self.actor.person)

    @extend_schema(request=NewChannel, responses={201: ChannelSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        channel = channels.add_channel(self.workspace, **NewChannel.read(request.data), actor=self.actor)
        return Response(ChannelSerializer(channel).data, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        channels.remove_channel(self.get_object(), actor=self.actor)
        return Response(status=204)
