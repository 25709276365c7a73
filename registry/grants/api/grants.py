"""Grants, and the explanation of a decision."""

from typing import Any

import django_filters
from django.db.models import Q, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from registry.grants import explaining, selectors, services
from registry.grants.models import Grant, Mode
from registry.names import local_spelling
from workspaces.api.base import WorkspaceViewSet
from workspaces.selectors import subject as find_subject


class GrantSerializer(serializers.ModelSerializer[Grant]):
    subject = serializers.CharField(source="subject.ref")
    tool = serializers.CharField(source="tool.name")

    class Meta:
        model = Grant
        fields = [
            *("id", "subject", "tool", "mode", "scope", "condition", "independent"),
            *("expires_at", "created_at", "revoked_at"),
        ]


class JSONObject(serializers.DictField):
    """Keeps every value as it came."""

    def run_child_validation(self, data: Any) -> Any:
        return data


class AnyCaseChoice(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(data.lower() if isinstance(data, str) else data)


class GrantTerms(Body):
    tool = serializers.CharField(max_length=300)
    mode = AnyCaseChoice(
        Mode.choices,
        required=False,
        help_text="By default `allow` if the tool is read-only or has neither network nor secrets, or else `ask`.",
    )
    scope = JSONObject(required=False, allow_null=True, help_text="A value, or a list of them, for each scope field.")
    condition = serializers.CharField(required=False, allow_null=True, allow_blank=True, help_text="CEL, over `args`.")
    expires_at = serializers.DateTimeField(required=False, allow_null=True)
    independent = serializers.BooleanField(required=False, help_text="For `ask`: the approver must be someone else.")


class NewGrant(GrantTerms):
    subject = serializers.CharField(help_text="KIND:ID, or KIND:NAME.")


class CallToExplain(Body):
    subject = serializers.CharField(required=False, help_text="By default, you.")
    tool = serializers.CharField()
    arguments = JSONObject(required=False, help_text="Without them: might any call be permitted?")


class WeighedGrant(serializers.Serializer[Any]):
    grant = GrantSerializer()
    covers = serializers.BooleanField(allow_null=True, help_text="Null where it can't be told.")
    why = serializers.CharField()


class ExplanationSerializer(serializers.Serializer[Any]):
    mode = serializers.ChoiceField(Mode.choices)
    reason = serializers.CharField()
    message = serializers.CharField()
    grant = serializers.UUIDField(allow_null=True, help_text="The grant that decides.")
    independent = serializers.BooleanField()
    responsible = serializers.CharField()
    grants = WeighedGrant(many=True)


class GrantFilters(django_filters.FilterSet):
    subject = django_filters.CharFilter(method="by_subject")
    tool = django_filters.CharFilter(method="by_tool")
    mode = django_filters.ChoiceFilter(choices=Mode.choices)
    state = django_filters.ChoiceFilter(
        choices=[(state, state) for state in ("in_force", "expired", "revoked", "all")],
        method="by_state",
        help_text="By default, those that are not revoked.",
    )

    def by_subject(self, grants: QuerySet[Grant], name: str, ref: str) -> QuerySet[Grant]:
        return grants.filter(subject=find_subject(self.request.parser_context["view"].workspace, ref))

    def by_tool(self, grants: QuerySet[Grant], name: str, spelling: str) -> QuerySet[Grant]:
        local = local_spelling(self.request.parser_context["kwargs"]["slug"], spelling) or ""
        return grants.filter(Q(tool__name=local) | Q(tool__mcp_name=local))

    def by_state(self, grants: QuerySet[Grant], name: str, state: str) -> QuerySet[Grant]:
        return selectors.in_state(grants, state)


class Grants(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = GrantSerializer
    filterset_class = GrantFilters

    def visible(self) -> QuerySet[Grant]:
        grants = selectors.grants(self.actor.person)
        return grants if self.request and self.request.GET.get("state") else grants.filter(revoked_at=None)

    @extend_schema(request=NewGrant, responses={201: GrantSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        body = NewGrant.read(request.data)
        grant = services.grant_tool(find_subject(self.workspace, body.pop("subject")), **body, actor=self.actor)
        return Response(GrantSerializer(grant).data, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Revoke a grant."""
        services.revoke_grant(self.get_object(), actor=self.actor)
        return Response(status=204)

    @extend_schema(request=CallToExplain, responses=ExplanationSerializer)
    @action(detail=False, methods=["post"])
    def explain(self, request: Request, **path: Any) -> Response:
        """Which grant would decide this call, and why. Nothing runs."""
        body = CallToExplain.read(request.data)
        subject = find_subject(self.workspace, body.get("subject", self.actor.ref))
        explanation = explaining.explain(subject, body["tool"], body.get("arguments"), actor=self.actor)
        return Response(ExplanationSerializer(explanation).data)
