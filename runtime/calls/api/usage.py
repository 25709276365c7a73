"""Usage and budgets."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import mixins, serializers, views
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.rest import Body
from registry.grants.services import find_tool
from runtime.calls import budgets, selectors, usage
from runtime.calls.api.calls import UsageSerializer
from runtime.calls.models import Budget, Period
from runtime.calls.services.budgets import remove_budget, set_budget
from workspaces.api.base import WorkspaceViewSet
from workspaces.authentication import actor_of
from workspaces.selectors import agent, workspace


class UsageQuery(Body):
    group_by = serializers.CharField(
        default="", help_text=f"Any of {', '.join(usage.DIMENSIONS)}, with commas between."
    )
    interval = serializers.ChoiceField(usage.INTERVALS, required=False)
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False)

    def validate_group_by(self, text: str) -> list[str]:
        names = [name.strip() for name in text.split(",") if name.strip()]
        if not usage.DIMENSIONS.keys() >= set(names):
            raise serializers.ValidationError(f"Use any of {', '.join(usage.DIMENSIONS)}.")
        return names


class UsageRow(UsageSerializer):
    """It also has `time`, with an interval, and a key for each thing grouped by."""

    calls = serializers.IntegerField()


class UsageView(views.APIView):
    @extend_schema(
        parameters=[UsageQuery],
        responses=inline_serializer(
            "UsageSummary",
            {"results": UsageRow(many=True), "next": serializers.URLField(allow_null=True), "totals": UsageRow()},
        ),
    )
    def get(self, request: Request, slug: str) -> Response:
        """The usage of calls, failed and nested ones too. Peak memory is the highest of the group."""
        actor = actor_of(request)
        found = workspace(actor, slug)
        query = {key: ",".join(values) for key, values in request.query_params.lists()}
        return Response(usage.summarize(actor, found, **UsageQuery.read(query)))


class BudgetSerializer(serializers.ModelSerializer[Budget]):
    agent = serializers.CharField(source="agent.ref", allow_null=True)
    tool = serializers.CharField(source="tool.name", allow_null=True)
    used = serializers.SerializerMethodField(
        help_text="`calls` and `cpu_seconds` in this period, and when it `ends_at`."
    )

    class Meta:
        model = Budget
        fields = ["id", "agent", "tool", "period", "max_calls", "max_cpu_seconds", "max_concurrent", "used"]

    def get_used(self, budget: Budget) -> dict[str, Any]:
        spent = budgets.this_period(budget, budget.spending)
        return {
            "calls": spent.calls,
            "cpu_seconds": None if budget.max_cpu_seconds is None else spent.cpu_us / 1e6,
            "ends_at": budgets.period_end(budget.period, spent.since),
        }


class NewBudget(Body):
    agent = serializers.CharField(required=False, help_text="Its subject, id or name.")
    tool = serializers.CharField(required=False)
    period = serializers.ChoiceField(Period.choices, default=Period.DAY)
    max_calls = serializers.IntegerField(min_value=0, max_value=10**12, required=False, allow_null=True)
    max_cpu_seconds = serializers.FloatField(min_value=0, max_value=10**9, required=False, allow_null=True)
    max_concurrent = serializers.IntegerField(min_value=0, max_value=10**6, required=False, allow_null=True)


class Budgets(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    serializer_class = BudgetSerializer

    def visible(self) -> QuerySet[Budget]:
        return selectors.budgets(self.actor.person)

    @extend_schema(request=NewBudget, responses={201: BudgetSerializer})
    def create(self, request: Request, **path: Any) -> Response:
        """Set a budget, in place of any earlier one for the same agent, tool and period."""
        body = NewBudget.read(request.data)
        if "agent" in body:
            body["agent"] = agent(self.workspace, body["agent"])
        if "tool" in body:
            body["tool"] = find_tool(self.workspace, body["tool"])
        return Response(BudgetSerializer(set_budget(self.workspace, **body, actor=self.actor)).data, status=201)

    def destroy(self, request: Request, **path: Any) -> Response:
        remove_budget(self.get_object(), actor=self.actor)
        return Response(status=204)
