"""Packages over REST."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from registry import selectors
from registry.models import Package, Secret
from registry.services import drafts, publishing, secrets
from runtime.authoring.validation import UploadBody, validate_upload
from workspaces.api.base import WorkspaceViewSet


class PackageSerializer(serializers.ModelSerializer[Package]):
    id = serializers.CharField(source="name")
    digest = serializers.CharField(source="draft.digest")

    class Meta:
        model = Package
        fields = ["id", "kind", "digest", "created_at", "disabled_at"]


class SecretBody(Body):
    value = serializers.CharField(trim_whitespace=False, write_only=True)


class SecretSerializer(serializers.ModelSerializer[Secret]):
    class Meta:
        model = Secret
        fields = ["name", "hosts", "set_at"]


class Publication(serializers.Serializer[Any]):
    version = serializers.CharField()
    digest = serializers.CharField()
    tools = serializers.ListField(child=serializers.CharField())


@extend_schema(parameters=[OpenApiParameter("id", str, "path")], methods=["PUT"])
class Packages(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = PackageSerializer
    lookup_field = "name"

    def visible(self) -> QuerySet[Package]:
        return selectors.packages(self.actor.person).select_related("draft").defer("draft__manifest")

    @extend_schema(request=UploadBody, responses={201: PackageSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        upload = validate_upload(UploadBody.read(request.data))
        package = drafts.create_package(self.workspace, upload.kind, upload.content, actor=self.actor)
        return Response(PackageSerializer(package).data, status=201)

    @extend_schema(request=UploadBody)
    def update(self, request: Request, **path: Any) -> Response:
        drafts.update_package(
            self.get_object(), validate_upload(UploadBody.read(request.data)).content, actor=self.actor
        )
        return self.retrieve(request)

    @extend_schema(request=SecretBody, responses=SecretSerializer)
    @action(["PUT"], detail=True, url_path="secrets/<str:name>")
    def set_secret(self, request: Request, name: str, **path: Any) -> Response:
        instance = selectors.default_instance(self.get_object())
        secret = secrets.set_secret(instance, name, **SecretBody.read(request.data), actor=self.actor)
        return Response(SecretSerializer(secret).data)

    @extend_schema(request=None, responses={201: Publication})
    @action(["POST"], detail=True)
    def publish(self, request: Request, **path: Any) -> Response:
        bundle = publishing.publish(self.get_object(), actor=self.actor)
        return Response(
            {"version": bundle.version, "digest": bundle.digest, "tools": publishing.public_tools(bundle)}, status=201
        )
