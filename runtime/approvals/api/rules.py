"""Approval rules."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.errors import NotFound
from foundation.rest import Body
from registry.grants.services import find_visible_tool
from runtime.approvals import selectors
from runtime.approvals.models import Rule
from runtime.approvals.services import rules
from workspaces.api.base import WorkspaceViewSet
from workspaces.models import User, WorkspaceGroup
from workspaces.selectors import members


class RuleSerializer(serializers.ModelSerializer[Rule]):
    tool = serializers.CharField(source="tool.name", allow_null=True)
    approvers: Any = serializers.SlugRelatedField("email", many=True, read_only=True)
    groups: Any = serializers.SlugRelatedField("label", many=True, read_only=True)
    deciders = serializers.IntegerField(help_text="People who may decide now. Under `quorum`, nothing can be approved.")

    class Meta:
        model = Rule
        fields = ["id", "tool", "approvers", "groups", "deciders", "quorum", "independent", "expires_after_seconds"]


class NewRule(Body):
    tool = serializers.CharField(required=False, help_text="Without it, the rule is for every tool that has none.")
    approvers = serializers.ListField(
        child=serializers.CharField(), default=list, max_length=100, help_text="Members, by email or subject."
    )
    groups = serializers.ListField(
        child=serializers.CharField(), default=list, max_length=100, help_text="Groups or roles."
    )
    quorum = serializers.IntegerField(required=False)
    independent = serializers.BooleanField(required=False)
    expires_after_seconds = serializers.IntegerField(required=False)


class Rules(mixins.ListModelMixin, WorkspaceViewSet):
    serializer_class = RuleSerializer

    def visible(self) -> QuerySet[Rule]:
        return selectors.rules(self.actor.person)

    @extend_schema(request=NewRule, responses={201: RuleSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """Set how a tool's calls are approved, in place of any earlier rule for it."""
        body = NewRule.read(request.data)
        tool = find_visible_tool(self.workspace, body.pop("tool"), self.actor) if "tool" in body else None
        people: dict[str, User] = {}
        for member in members(self.actor.person).filter(workspace=self.workspace):
            people |= {member.ref: member.person, member.person.email: member.person}
        groups = {group.label.lower(): group for group in WorkspaceGroup.objects.filter(workspace=self.workspace)}
        body |= {
            "approvers": _each(body["approvers"], people, "member"),
            "groups": _each(body["groups"], groups, "group"),
        }
        rule = rules.set_rule(self.workspace, tool, **body, actor=self.actor)
        return Response(RuleSerializer(self.get_queryset().get(pk=rule.pk)).data, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        rules.remove_rule(self.get_object(), actor=self.actor)
        return Response(status=204)


def _each(names: list[str], known: dict[str, Any], what: str) -> list[Any]:
    if missing := [name for name in names if name.lower() not in known]:
        raise NotFound(f"There is no {what} {missing[0][:300]}.")
    return [known[name.lower()] for name in names]
