"""Testing drafts over REST. These routes wait on the event loop, so a slow test holds no thread."""

import asyncio
import time
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers

from foundation import jsontext
from foundation.database import in_thread
from foundation.ids import parse_id
from foundation.rest import Body, on_event_loop
from registry.selectors import package
from runtime.authoring.models import DraftTest
from runtime.authoring.selectors.draft_tests import draft_tests, report_of
from runtime.authoring.services import testing
from runtime.calls import waiting
from runtime.calls.api.calls import CallSerializer
from workspaces import credentials
from workspaces.actors import Actor
from workspaces.api.base import WorkspaceViewSet
from workspaces.models import Workspace
from workspaces.selectors import workspace

WAITS: dict[str, Any] = {
    "responses": {200: CallSerializer, 202: CallSerializer},
    "parameters": [OpenApiParameter("wait", float, default=waiting.DEFAULT_WAIT, description="Seconds to wait.")],
}


class NewTest(Body):
    action = serializers.CharField()
    arguments = serializers.DictField(default=dict)


class _Wait(serializers.Serializer[Any]):
    wait = serializers.FloatField(min_value=0, default=waiting.DEFAULT_WAIT)


def _identify(request: HttpRequest, slug: str) -> tuple[Actor, Workspace, float]:
    actor = Actor.holding(credentials.valid_token(credentials.from_header(request.headers.get("Authorization", ""))))
    query = _Wait(data=request.GET)
    query.is_valid(raise_exception=True)
    return actor, workspace(actor, slug), min(waiting.MAX_WAIT, query.validated_data["wait"])


async def _outcome(test_id: UUID, actor: Actor, within: Workspace, seconds: float) -> HttpResponse:
    visible = draft_tests(actor.person).filter(workspace=within)
    deadline, pause = time.monotonic() + seconds, 0.02
    while (report := await in_thread(report_of, test_id, visible)).open and time.monotonic() < deadline:
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return HttpResponse(report.to_json(), "application/json", status=report.http_status)


async def start(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    actor, within, seconds = await in_thread(_identify, request, slug)
    found = await in_thread(package, actor.person, within.id, name)
    test = await in_thread(testing.request_test, found, **NewTest.read(jsontext.loads(request.body)), actor=actor)
    return await _outcome(test.id, actor, within, seconds)


class DraftTests(WorkspaceViewSet):
    def visible(self) -> QuerySet[DraftTest]:
        return draft_tests(self.actor.person)

    @extend_schema(**WAITS)
    @on_event_loop
    async def retrieve(self, request: HttpRequest, slug: str, id: str) -> HttpResponse:
        """One of your tests, as soon as it ends or the time is up."""
        actor, within, seconds = await in_thread(_identify, request, slug)
        return await _outcome(parse_id(id, "test"), actor, within, seconds)
