"""Jobs over REST. A job's id is its call's."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from foundation.errors import Invalid
from foundation.rest import Body
from foundation.stored import parsed
from runtime.calls import selectors
from runtime.calls.api.calls import CallSerializer
from runtime.calls.models import Call
from runtime.calls.services.calls import cancel, close_unknown, record_reading
from runtime.jobs import services
from workspaces.api.base import WorkspaceViewSet


class JobSerializer(CallSerializer):
    task_id = serializers.JSONField(allow_null=True, help_text="The provider's id.")
    state = serializers.JSONField(allow_null=True, help_text="As the provider last gave it.")
    receipt = serializers.JSONField(allow_null=True)
    polls = serializers.IntegerField()
    next_poll_at = serializers.DateTimeField(allow_null=True)
    deadline = serializers.DateTimeField(allow_null=True)
    resolved_at = serializers.DateTimeField(allow_null=True)

    def to_representation(self, instance: Call) -> Any:
        job = getattr(instance, "job", None)
        texts = {name: getattr(job, name, "") for name in ("task_id", "state", "receipt")}
        return {
            **super().to_representation(instance),
            **{name: parsed(text) for name, text in texts.items()},
            "polls": job.polls if job else 0,
            "next_poll_at": job and job.due_at,
            "deadline": job and job.deadline,
            "resolved_at": instance.resolved_at,
        }


class Resolution(Body):
    task_id = serializers.JSONField(required=False, help_text="The provider's id. Polling goes on with it.")
    note = serializers.CharField(max_length=2000, required=False, help_text="Without an id, this closes the job.")


class Jobs(mixins.ListModelMixin, WorkspaceViewSet):
    serializer_class = JobSerializer
    filterset_fields = ["status"]

    def visible(self) -> QuerySet[Call]:
        jobs = selectors.calls(self.actor).filter(durable=True).select_related("job__receipt_event__payload")
        return selectors.with_reports(jobs, outcomes=self.action != "list")

    def retrieve(self, request: Request, **path: Any) -> Response:
        call = self.get_object()
        record_reading(call, actor=self.actor)
        return Response(JobSerializer(call).data)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def cancel(self, request: Request, **path: Any) -> Response:
        """Stop polling. The provider is not told, and may still finish the work."""
        cancel(self.get_object(), actor=self.actor)
        return self.retrieve(request)

    @extend_schema(request=Resolution)
    @action(["POST"], detail=True)
    def resolve(self, request: Request, **path: Any) -> Response:
        """Resolve a job whose outcome is unknown."""
        call, body = self.get_object(), Resolution.read(request.data)
        if not body:
            raise Invalid("Give the provider's `task_id`, or a `note` to close the job with.")
        if "task_id" in body:
            services.attach_task(call, **body, actor=self.actor)
        else:
            close_unknown(call, **body, actor=self.actor)
        return self.retrieve(request)
