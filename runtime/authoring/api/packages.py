"""Packages and their versions over REST."""

from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body, on_event_loop
from registry import selectors
from registry.formats import uploads
from registry.models import Bundle, Instance, Package, Scope
from registry.services import drafts, publishing
from runtime.authoring import drafting, hosting
from runtime.authoring.api import draft_tests, shapes
from runtime.authoring.api.instances import InstanceRoutes
from runtime.authoring.selectors.changes import reach
from runtime.authoring.selectors.proposals import describe
from runtime.authoring.services import withdrawal


class PackageSerializer(serializers.ModelSerializer[Package]):
    id = serializers.CharField(source="name")
    digest = serializers.CharField(source="draft.digest", help_text="Of the draft.")
    version = serializers.CharField(source="in_use", allow_null=True, help_text="What its default instance runs.")

    class Meta:
        model = Package
        fields = ["id", "kind", "scope", "digest", "version", "created_at", "disabled_at"]


def _described(key: str) -> dict[str, Any]:
    return {"required": False, "help_text": uploads.SCHEMA["properties"][key]["description"]}


class RuntimeBody(Body):
    kind = serializers.CharField(required=False)
    source = serializers.CharField(required=False, trim_whitespace=False, allow_blank=True)  # type: ignore[assignment]


class UploadBody(Body):
    manifest = serializers.JSONField(**_described("manifest"))
    runtime = RuntimeBody(**_described("runtime"))
    files = serializers.JSONField(allow_null=True, **_described("files"))
    uiAssets = serializers.JSONField(allow_null=True, **_described("uiAssets"))
    archive = serializers.CharField(**_described("archive"))


class NewPackage(UploadBody):
    scope = serializers.ChoiceField(
        Scope.choices, required=False, help_text="Who may see it. By default, every member."
    )


class NewDraft(UploadBody):
    replaces = serializers.CharField(required=False, help_text="Refuse unless the draft still has this digest.")


class ScopeBody(Body):
    scope = serializers.ChoiceField(Scope.choices)


class PublishBody(Body):
    digest = serializers.CharField(required=False, help_text="Refuse unless the draft still has this digest.")
    tools = serializers.BooleanField(default=True, help_text="False publishes the bundle alone, for named tools.")


class PublicationSerializer(serializers.Serializer[Any]):
    version = serializers.CharField()
    digest = serializers.CharField()
    tools = shapes.texts()
    in_use = serializers.CharField(allow_null=True, help_text="The version that the tools run, until an upgrade.")


class VersionSerializer(serializers.ModelSerializer[Bundle]):
    author = serializers.CharField(source="created_by.ref")
    published_by = serializers.CharField(source="published_by.ref")

    class Meta:
        model = Bundle
        fields = ["version", "digest", "author", "published_by", "published_at", "revoked_at"]


class RevokeBody(Body):
    reason = serializers.CharField(max_length=2000, default="", allow_blank=True)
    preview = serializers.BooleanField(default=False, help_text="Only show who is affected.")


class RevocationSerializer(serializers.Serializer[Any]):
    version = serializers.CharField()
    digest = serializers.CharField()
    tools = shapes.texts()
    callers = shapes.AffectedCallerSerializer(many=True)
    open_calls = serializers.IntegerField(help_text="Calls that were waiting or running.")
    revoked_at = serializers.DateTimeField(allow_null=True)


class Packages(InstanceRoutes):
    serializer_class = PackageSerializer

    def visible(self) -> QuerySet[Package]:
        default = Instance.objects.filter(package=OuterRef("pk"), name=OuterRef("name"))
        found = selectors.packages(self.actor.person).select_related("draft").defer("draft__manifest")
        return found.annotate(in_use=Subquery(default.values("bundle__version")[:1]))

    def instance(self) -> Instance:
        return selectors.default_instance(self.get_object())

    @extend_schema(request=NewPackage, responses={201: PackageSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """Validate an upload in any format, and store it as a new package's draft."""
        package = drafting.create(self.workspace, NewPackage.read(request.data), actor=self.actor)
        return Response(PackageSerializer(self.get_queryset().get(pk=package.pk)).data, status=201)

    @extend_schema(request=NewDraft)
    def update(self, request: Request, **path: Any) -> Response:
        """Replace the draft. Published versions and their tools stay as they are."""
        drafting.update(self.get_object(), NewDraft.read(request.data), actor=self.actor)
        return self.retrieve(request)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Delete a package, with its instances, tools, grants and secrets. Its versions are kept for the log."""
        withdrawal.delete_package(self.get_object(), actor=self.actor)
        return Response(status=204)

    @extend_schema(request=ScopeBody)
    @action(["PUT"], detail=True)
    def scope(self, request: Request, **path: Any) -> Response:
        """Choose who may see the package. Who may call its tools is up to grants."""
        drafts.set_scope(self.get_object(), **ScopeBody.read(request.data), actor=self.actor)
        return self.retrieve(request)

    @extend_schema(responses=shapes.ProposalSerializer)
    @action(["GET"], detail=True)
    def draft(self, request: Request, **path: Any) -> Response:
        """Every source file and permission of the draft."""
        return Response(shapes.ProposalSerializer(describe(selectors.draft_of(self.get_object()))).data)

    @extend_schema(request=draft_tests.NewTest, **draft_tests.WAITS)
    @action(["POST"], detail=True)  # type: ignore[type-var]
    @on_event_loop
    async def test(self, request: HttpRequest, slug: str, id: str) -> HttpResponse:
        """Run one action of the draft in a worker, with the default instance's secrets."""
        return await draft_tests.start(request, slug, id)

    @extend_schema(request=PublishBody, responses={201: PublicationSerializer})
    @action(["POST"], detail=True)
    def publish(self, request: Request, **path: Any) -> Response:
        """Publish the draft. The first version creates the tools; a later one waits for an upgrade."""
        publication = publishing.publish(self.get_object(), **PublishBody.read(request.data), actor=self.actor)
        return Response(PublicationSerializer(publication).data, status=201)

    @extend_schema(operation_id="packages_versions_list", responses=VersionSerializer(many=True))
    @action(["GET"], detail=True)
    def versions(self, request: Request, **path: Any) -> Response:
        found = selectors.published(self.get_object()).select_related("created_by", "published_by")
        self.page_order = "-published_at"
        return self.get_paginated_response(VersionSerializer(self.paginate_queryset(found), many=True).data)

    @extend_schema(responses=shapes.ProposalSerializer)
    @action(["GET"], detail=True, url_path="versions/<str:version>")
    def version(self, request: Request, version: str, **path: Any) -> Response:
        """Every source file and permission of a published version."""
        return Response(shapes.ProposalSerializer(describe(selectors.version(self.get_object(), version))).data)

    @extend_schema(request=RevokeBody, responses=RevocationSerializer)
    @action(["POST"], detail=True, url_path="versions/<str:version>/revoke")
    def revoke(self, request: Request, version: str, **path: Any) -> Response:
        """Block a version for good: refuse new calls, void waiting ones and stop running ones."""
        bundle, body = selectors.version(self.get_object(), version), RevokeBody.read(request.data)
        affected = vars(reach(bundle, actor=self.actor))
        if not body["preview"]:
            affected = affected | {"open_calls": withdrawal.revoke(bundle, body["reason"], actor=self.actor)}
        return Response(RevocationSerializer(affected | {"revoked_at": bundle.revoked_at}).data)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def disable(self, request: Request, **path: Any) -> Response:
        """Switch off the package's tools and UI, and end its open calls. Grants are kept."""
        withdrawal.disable(self.get_object(), actor=self.actor)
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def enable(self, request: Request, **path: Any) -> Response:
        withdrawal.enable(self.get_object(), actor=self.actor)
        return self.retrieve(request)

    @extend_schema(request=None, responses=inline_serializer("HostedUi", {"url": serializers.URLField()}))
    @action(["POST"], detail=True)
    def ui(self, request: Request, **path: Any) -> Response:
        """A link that opens the package's hosted UI as you. It works once, within a minute."""
        return Response({"url": hosting.entry_url(self.get_object(), actor=self.actor)})
