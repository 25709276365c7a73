"""Named tools and their descriptors, and the catalogue of every published tool, over REST."""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from foundation.stored import parsed
from registry import implementations, selectors
from registry.models import Descriptor, Tool
from registry.services import descriptors
from runtime.authoring.api import shapes
from runtime.authoring.selectors.changes import tool_upgrade_preview
from runtime.authoring.services import withdrawal
from workspaces.api.base import WorkspaceViewSet

_CHECKED = "If given, it must equal the bundle's."


class DescriptorSerializer(serializers.ModelSerializer[Descriptor]):
    package = serializers.CharField(source="bundle.package.name")
    version = serializers.CharField(source="bundle.version")
    input_schema = serializers.SerializerMethodField()
    output_schema = serializers.SerializerMethodField()
    builtins = shapes.texts()
    in_use = serializers.BooleanField(help_text="The named tool points to this descriptor.")

    class Meta:
        model = Descriptor
        fields = [
            *("id", "name", "package", "version", "digest", "action", "description", "input_schema", "output_schema"),
            *("scope", "isolated", "builtins", "in_use", "created_at"),
        ]

    def get_input_schema(self, descriptor: Descriptor) -> dict[str, Any]:
        return dict(parsed(descriptor.input_schema))

    def get_output_schema(self, descriptor: Descriptor) -> dict[str, Any] | None:
        return parsed(descriptor.output_schema)


class NewDescriptor(Body):
    name = serializers.CharField(help_text="The tool's name, such as `custom_sum_values`.")
    package = serializers.CharField()
    version = serializers.CharField()
    action = serializers.CharField(required=False, help_text="Needed if the bundle has several.")
    description = serializers.CharField(required=False, max_length=10_000)
    scope = serializers.CharField(required=False, help_text="`private` (the default) or `workspace`.")
    isolated = serializers.BooleanField(default=True, help_text="Refuse a bundle that declares secrets or network.")
    builtins = shapes.texts(required=False, max_length=100, help_text="By default, those that the action declares.")
    digest = serializers.CharField(required=False, help_text=_CHECKED)
    input_schema = serializers.DictField(required=False, help_text=_CHECKED)
    output_schema = serializers.DictField(required=False, allow_null=True, help_text=_CHECKED)


class Descriptors(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = DescriptorSerializer
    filterset_fields = ["name"]

    def visible(self) -> QuerySet[Descriptor]:
        in_use = Exists(Tool.objects.filter(descriptor=OuterRef("pk"), deleted_at=None))
        return selectors.descriptors(self.actor.person).annotate(in_use=in_use)

    @extend_schema(request=NewDescriptor, responses={201: DescriptorSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """Publish a named tool from a published bundle. A later publication of the name waits for an upgrade."""
        body = NewDescriptor.read(request.data)
        package = selectors.package(self.actor.person, self.workspace.id, body.pop("package"))
        expected = {key: body.pop(key) for key in [*body] if key in ("digest", "input_schema", "output_schema")}
        descriptor = descriptors.publish_descriptor(package, **body, expected=expected, actor=self.actor)
        return Response(DescriptorSerializer(self.get_queryset().get(pk=descriptor.pk)).data, status=201)

    @extend_schema(request=shapes.ToolUpgradeBody, responses=shapes.UpgradeSerializer)
    @action(["POST"], detail=True)
    def upgrade(self, request: Request, **path: Any) -> Response:
        """Point the named tool at this descriptor, newer or older."""
        descriptor, body = self.get_object(), shapes.ToolUpgradeBody.read(request.data)
        changes = tool_upgrade_preview(descriptor, actor=self.actor)
        if not body["preview"]:
            descriptors.upgrade_tool(descriptor, actor=self.actor, acknowledge=body["acknowledge"])
        return Response(shapes.upgrade_reply(changes, applied=not body["preview"]))


class CatalogueEntry(serializers.Serializer[Any]):
    name = serializers.CharField()
    mcp_name = serializers.CharField()
    instance = serializers.CharField()
    description = serializers.CharField(allow_blank=True)
    version = serializers.CharField()
    digest = serializers.CharField()
    read_only = serializers.BooleanField()  # type: ignore[assignment]
    private = serializers.BooleanField(help_text="A private action, which can't be granted.")
    blocked = serializers.CharField(allow_null=True, help_text="Why it can't be used.")

    def to_representation(self, instance: Any) -> Any:
        tool = implementations.current(instance)
        return {
            "name": tool.name,
            "mcp_name": tool.mcp_name,
            "instance": instance.instance.name,
            "description": tool.action.description,
            "version": tool.version,
            "digest": tool.digest,
            "read_only": tool.action.read_only,
            "private": tool.action.private,
            "blocked": tool.blocked and tool.blocked[1],
        }


class CatalogueFilter(filters.FilterSet):
    instance = filters.CharFilter("instance__name", help_text="A package's or an instance's name.")


class Catalogue(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    """Every published tool that you may see, whether or not you may call it."""

    serializer_class = CatalogueEntry
    filterset_class = CatalogueFilter
    lookup_field = "name"
    page_order = "name"

    def visible(self) -> QuerySet[Tool]:
        published = selectors.tools(self.actor.person).filter(descriptor__isnull=False)
        return selectors.tools_with_code(published).select_related("instance")

    def destroy(self, request: Request, **path: Any) -> Response:
        """Delete a named tool, with its grants. Its descriptors are kept for the log."""
        withdrawal.delete_named_tool(self.get_object(), actor=self.actor)
        return Response(status=204)
