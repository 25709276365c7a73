"""What every route of the log starts from."""

from functools import cached_property
from typing import Any

from rest_framework import viewsets
from rest_framework.request import Request

from audit.access import Reader, access


class LogViewSet(viewsets.GenericViewSet[Any]):
    lookup_url_kwarg = "id"
    managed: tuple[str, ...] = ()
    """The actions that only those who run the workspace may take."""

    @cached_property
    def reader(self) -> Reader:
        return access().reader(self.request, self.kwargs["slug"], manage=self.action in self.managed)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        _ = self.reader

    def get_queryset(self) -> Any:
        found = super().get_queryset()
        return found.none() if getattr(self, "swagger_fake_view", False) else found.filter(log=self.reader.log)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A download is asked for in its own type, and refused in JSON."""
        return super().perform_content_negotiation(request, force=True)
