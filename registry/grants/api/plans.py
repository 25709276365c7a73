"""Planning and applying a document of instances, agents and grants."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from registry.grants import applying
from registry.grants.api.definitions import MAX_ENTRIES, ChangeSerializer
from registry.grants.api.grants import GrantTerms, NewGrant
from workspaces.api.base import WorkspaceViewSet


def _list_of(entry: Body) -> serializers.ListField:
    return serializers.ListField(child=entry, max_length=MAX_ENTRIES, required=False, allow_null=True)


def _lists_in(value: Any) -> list[list[Any]]:
    return [inner for inner in value.values() if isinstance(inner, list)] if isinstance(value, dict) else []


class DeclaredInstance(Body):
    name = serializers.CharField(max_length=64)
    package = serializers.CharField(required=False, help_text="By default, the package of the same name.")
    version = serializers.CharField(required=False)
    addon = serializers.CharField(required=False)
    environment = serializers.DictField(
        child=serializers.CharField(allow_blank=True, trim_whitespace=False), required=False, allow_null=True
    )
    acknowledge = serializers.BooleanField(required=False, help_text="Accept an upgrade that widens authority.")


class DeclaredAgent(Body):
    name = serializers.CharField(max_length=200)
    grants = _list_of(GrantTerms())


class Declarations(Body):
    instances = _list_of(DeclaredInstance())
    agents = _list_of(DeclaredAgent())
    workflows = _list_of(DeclaredAgent())
    grants = _list_of(NewGrant())

    def to_internal_value(self, data: Any) -> Any:
        """The entries are counted before any is read, which would take long for very many."""
        entries = [entry for section in _lists_in(data) for entry in section[: MAX_ENTRIES + 1]]
        if len(entries) + sum(len(grants) for entry in entries for grants in _lists_in(entry)) > MAX_ENTRIES:
            message = f"It has more than {MAX_ENTRIES} entries. Split it into several files."
            raise serializers.ValidationError({"non_field_errors": [message]})
        return super().to_internal_value(data)


class PlannedDeclarations(Declarations):
    expect = serializers.CharField(required=False, help_text="A plan's digest: make exactly its changes, or none.")


class PlanSerializer(serializers.Serializer[Any]):
    changes = ChangeSerializer(many=True)
    digest = serializers.CharField()
    applied = serializers.BooleanField()


class Plan(WorkspaceViewSet):
    @extend_schema(request=Declarations, responses={200: PlanSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """What `apply` would change. It does the same work, and rolls it back."""
        outcome = applying.apply(self.workspace, Declarations.read(request.data), preview=True, actor=self.actor)
        return Response(PlanSerializer(outcome).data)


class Apply(WorkspaceViewSet):
    @extend_schema(request=PlannedDeclarations, responses={200: PlanSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """Make every change that the document calls for, or none."""
        body = PlannedDeclarations.read(request.data)
        expect = body.pop("expect", "")
        outcome = applying.apply(self.workspace, body, preview=False, expect=expect, actor=self.actor)
        return Response(PlanSerializer(outcome).data)
