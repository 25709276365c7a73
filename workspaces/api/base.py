"""What every route inside a workspace starts from."""

from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from rest_framework import viewsets
from rest_framework.request import Request

from workspaces import selectors
from workspaces.actors import Actor
from workspaces.authentication import actor_of
from workspaces.models import Workspace


class WorkspaceViewSet(viewsets.GenericViewSet[Any]):
    """Objects come from `visible`, a selector, and only ever from the workspace in the path."""

    lookup_url_kwarg = "id"

    def visible(self) -> QuerySet[Any]:
        raise NotImplementedError

    @cached_property
    def actor(self) -> Actor:
        return actor_of(self.request)

    @cached_property
    def workspace(self) -> Workspace:
        return selectors.workspace(self.actor, self.kwargs["slug"])

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        _ = self.workspace  # A foreign workspace is refused before anything else is looked at.

    def get_queryset(self) -> QuerySet[Any]:
        if getattr(self, "swagger_fake_view", False):
            self.actor = Actor("")
            return self.visible().none()
        return self.visible().filter(workspace=self.workspace)
