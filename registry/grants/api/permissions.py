"""The permissions that people and groups hold beyond their roles."""

from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from registry.grants import holdings, selectors
from registry.grants.models import Holding
from workspaces.api.base import WorkspaceViewSet
from workspaces.models import Permission, User


class PermissionSerializer(serializers.ModelSerializer[Holding]):
    holder = serializers.CharField(source="holder.ref")
    object = serializers.SerializerMethodField()

    class Meta:
        model = Holding
        fields = ["id", "holder", "permission", "object"]

    def get_object(self, holding: Holding) -> str:
        return holdings.object_ref(holding)


class NewPermission(Body):
    holder = serializers.CharField(help_text="user:ID, user:EMAIL, group:ID or group:NAME")
    permission = serializers.ChoiceField(Permission.choices)
    object = serializers.CharField(help_text="workspace, package:NAME, tool:NAME, agent:ID or workflow:ID")


class PermissionFilters(django_filters.FilterSet):
    holder = django_filters.CharFilter(method="by_holder")
    permission = django_filters.ChoiceFilter(choices=Permission.choices)

    def by_holder(self, found: QuerySet[Holding], name: str, ref: str) -> QuerySet[Holding]:
        holder = holdings.find_holder(self.request.parser_context["view"].workspace, ref)
        return found.filter(person=holder) if isinstance(holder, User) else found.filter(group=holder)


class Permissions(mixins.ListModelMixin, WorkspaceViewSet):
    serializer_class = PermissionSerializer
    filterset_class = PermissionFilters

    def visible(self) -> QuerySet[Holding]:
        return selectors.holdings(self.actor.person)

    @extend_schema(request=NewPermission, responses={201: PermissionSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """Hand out a permission that you hold."""
        holding = holdings.give(self.workspace, **NewPermission.read(request.data), actor=self.actor)
        return Response(PermissionSerializer(holding).data, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Take a permission back."""
        holdings.take(self.get_object(), actor=self.actor)
        return Response(status=204)
