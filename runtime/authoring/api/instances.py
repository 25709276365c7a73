"""Instances over REST."""

from typing import Any

from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from registry import selectors
from registry.models import Bundle, Instance
from registry.services import instances, publishing, secrets
from runtime.authoring.api import shapes
from runtime.authoring.selectors.changes import upgrade_preview
from runtime.authoring.services import withdrawal
from workspaces.api.base import WorkspaceViewSet


class SecretBody(Body):
    value = serializers.CharField(trim_whitespace=False, write_only=True)


class ConfirmationBody(Body):
    hosts = shapes.texts(min_length=1, max_length=1000)


_SECRETS = inline_serializer(
    "SecretList", {"results": shapes.SecretSerializer(many=True), "next": serializers.URLField(allow_null=True)}
)


class InstanceRoutes(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    """What can be done to an instance. Under `packages/`, it is done to the default one."""

    lookup_field = "name"

    def instance(self) -> Instance:
        raise NotImplementedError

    def _secret(self, instance: Instance, name: str) -> Response:
        state = next(state for state in selectors.secret_states(instance) if state.name == name)
        return Response(shapes.SecretSerializer(state).data)

    @extend_schema(request=shapes.UpgradeBody, responses=shapes.UpgradeSerializer)
    @action(["POST"], detail=True)
    def upgrade(self, request: Request, **path: Any) -> Response:
        """Point the tools at another published version. To roll back, name an older one."""
        instance, body = self.instance(), shapes.UpgradeBody.read(request.data)
        changes = upgrade_preview(instance, body["version"], actor=self.actor)
        if not body["preview"]:
            instances.upgrade(instance, body["version"], actor=self.actor, acknowledge=body["acknowledge"])
        return Response(shapes.upgrade_reply(changes, applied=not body["preview"]))

    @extend_schema(responses=_SECRETS)
    @action(["GET"], detail=True)
    def secrets(self, request: Request, **path: Any) -> Response:
        """Which secrets have values, and for which hosts. Values are never shown."""
        states = selectors.secret_states(self.instance())
        return Response({"results": shapes.SecretSerializer(states, many=True).data, "next": None})

    @extend_schema(request=SecretBody, responses=shapes.SecretSerializer)
    @action(["PUT"], detail=True, url_path="secrets/<str:name>")
    def set_secret(self, request: Request, name: str, **path: Any) -> Response:
        """Give a secret its value, for the hosts that the code declares now."""
        instance = self.instance()
        secrets.set_secret(instance, name, **SecretBody.read(request.data), actor=self.actor)
        return self._secret(instance, name)

    @extend_schema(responses={204: None})
    @set_secret.mapping.delete
    def delete_secret(self, request: Request, name: str, **path: Any) -> Response:
        """Destroy a secret's value."""
        secrets.delete_secret(self.instance(), name, actor=self.actor)
        return Response(status=204)

    @extend_schema(request=ConfirmationBody, responses=shapes.SecretSerializer)
    @action(["POST"], detail=True, url_path="secrets/<str:name>/confirm")
    def confirm_secret(self, request: Request, name: str, **path: Any) -> Response:
        """Let code that reaches these hosts have the value."""
        instance = self.instance()
        secrets.confirm_hosts(instance, name, **ConfirmationBody.read(request.data), actor=self.actor)
        return self._secret(instance, name)


class InstanceSerializer(serializers.ModelSerializer[Instance]):
    id = serializers.CharField(source="name")
    package = serializers.CharField(source="package.name")
    version = serializers.CharField(source="bundle.version", allow_null=True)
    digest = serializers.CharField(source="bundle.digest", allow_null=True)
    environment = serializers.DictField(child=serializers.CharField())
    tools = serializers.SerializerMethodField()

    class Meta:
        model = Instance
        fields = ["id", "package", "addon", "version", "digest", "environment", "tools", "created_at"]

    def get_tools(self, instance: Instance) -> list[str]:
        return publishing.public_tools(instance.name, instance.bundle, instance.addon)


def _environment(**options: Any) -> serializers.DictField:
    return serializers.DictField(child=serializers.CharField(trim_whitespace=False, allow_blank=True), **options)


class NewInstance(Body):
    name = serializers.CharField(help_text="It replaces the package's name in the names of its tools.")
    package = serializers.CharField()
    addon = serializers.CharField(required=False, allow_blank=True, help_text="Only this add-on's tools.")
    version = serializers.CharField(required=False, help_text="By default, the default instance's.")
    environment = _environment(required=False)


class EnvironmentBody(Body):
    environment = _environment(help_text="It replaces the whole environment. It is not secret.")


class Instances(InstanceRoutes):
    serializer_class = InstanceSerializer

    def visible(self) -> QuerySet[Instance]:
        bundles = Prefetch("bundle", Bundle.objects.defer("manifest"))
        return selectors.instances(self.actor.person).select_related("package").prefetch_related(bundles)

    def instance(self) -> Instance:
        found: Instance = self.get_object()
        return found

    @extend_schema(request=NewInstance, responses={201: InstanceSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """Give a package, or one add-on of it, another configuration with its own tools."""
        body = NewInstance.read(request.data)
        package = selectors.package(self.actor.person, self.workspace.id, body.pop("package"))
        return Response(InstanceSerializer(instances.create_instance(package, **body, actor=self.actor)).data, 201)

    @extend_schema(request=EnvironmentBody)
    @action(["PUT"], detail=True)
    def environment(self, request: Request, **path: Any) -> Response:
        instances.set_environment(self.instance(), **EnvironmentBody.read(request.data), actor=self.actor)
        return self.retrieve(request)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Delete an instance, with its tools, their grants and its secrets."""
        withdrawal.delete_instance(self.instance(), actor=self.actor)
        return Response(status=204)
