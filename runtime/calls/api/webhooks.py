"""Webhooks."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from runtime.calls import selectors
from runtime.calls.models import Webhook
from runtime.calls.services import webhooks
from workspaces.api.base import WorkspaceViewSet
from workspaces.selectors import subject


class WebhookSerializer(serializers.ModelSerializer[Webhook]):
    subject = serializers.CharField(source="subject.ref")
    last_error = serializers.CharField(allow_null=True, allow_blank=True)
    secret = serializers.CharField(source="shown_secret", required=False, help_text="Shown once, on creation.")

    class Meta:
        model = Webhook
        fields = ["id", "subject", "host", "last_error", "created_at", "secret"]


class NewWebhook(Body):
    subject = serializers.CharField(help_text="Yourself, or an agent, session or workflow that you own.")
    url = serializers.CharField(max_length=2000, write_only=True)


class Webhooks(mixins.ListModelMixin, WorkspaceViewSet):
    serializer_class = WebhookSerializer

    def visible(self) -> QuerySet[Webhook]:
        return selectors.webhooks(self.actor.person)

    @extend_schema(request=NewWebhook, responses={201: WebhookSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        body = NewWebhook.read(request.data)
        hook, secret = webhooks.add_webhook(subject(self.workspace, body["subject"]), body["url"], actor=self.actor)
        return Response({**WebhookSerializer(hook).data, "secret": secret}, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        webhooks.remove_webhook(self.get_object(), actor=self.actor)
        return Response(status=204)
