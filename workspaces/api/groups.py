"""Groups of members."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from workspaces import selectors
from workspaces.api.base import WorkspaceViewSet
from workspaces.models import User, WorkspaceGroup
from workspaces.services import groups


class GroupSerializer(serializers.Serializer[WorkspaceGroup]):
    id = serializers.IntegerField()
    holder = serializers.CharField(source="ref")
    name = serializers.CharField(source="label")
    members = serializers.SerializerMethodField()

    def get_members(self, group: WorkspaceGroup) -> list[str]:
        return sorted(person.ref for person in group.user_set.all())


class GroupMembers(Body):
    members = serializers.ListField(child=serializers.CharField(), max_length=10_000, help_text="user:ID or user:EMAIL")


class NewGroup(Body):
    name = serializers.CharField(max_length=100)
    members = serializers.ListField(child=serializers.CharField(), max_length=10_000, default=list)


class Groups(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = GroupSerializer

    def visible(self) -> QuerySet[WorkspaceGroup]:
        return selectors.groups(self.actor.person).prefetch_related("user_set")

    def _people(self, refs: list[str]) -> list[User]:
        """The usual spellings are found in one query. Any other is looked up, or refused, by itself."""
        known = {
            f"user:{spelling}": member.person
            for member in selectors.members_of(self.workspace)
            for spelling in (member.person_id, member.name)
        }
        return [known.get(ref.lower()) or selectors.member(self.workspace, ref).person for ref in refs]

    @extend_schema(request=NewGroup, responses={201: GroupSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        body = NewGroup.read(request.data)
        group = groups.create_group(self.workspace, body["name"], self._people(body["members"]), actor=self.actor)
        return Response(GroupSerializer(group).data, status=201)

    @extend_schema(request=GroupMembers)
    def update(self, request: Request, **path: Any) -> Response:
        """Replace a group's members. You need every permission that the group holds."""
        group = self.get_object()
        groups.set_members(group, self._people(GroupMembers.read(request.data)["members"]), actor=self.actor)
        return self.retrieve(request)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Delete a group, and with it its permissions."""
        groups.delete_group(self.get_object(), actor=self.actor)
        return Response(status=204)
