"""What the pages of a workspace start with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from workspaces import selectors
from workspaces.actors import Actor
from workspaces.models import User, Workspace


@dataclass(frozen=True)
class Visit:
    request: HttpRequest
    person: User
    workspace: Workspace

    @property
    def actor(self) -> Actor:
        return Actor.of(self.person)

    @property
    def posted(self) -> Any:
        return self.request.POST if self.request.method == "POST" else None

    @property
    def polling(self) -> bool:
        """The browser wants only the parts marked `data-live`, so costly others can be left out."""
        return "X-Live" in self.request.headers

    def render(self, template: str, **context: Any) -> HttpResponse:
        return render(self.request, template, {"slug": self.workspace.slug, "polling": self.polling, **context})


def page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """For a signed-in member of the workspace. To anyone else, it does not exist."""

    @login_required
    @wraps(view)
    def serve(request: Any, slug: str, **path: Any) -> HttpResponse:
        return view(Visit(request, request.user, selectors.workspace(Actor.of(request.user), slug)), **path)

    return serve


class Text(forms.CharField):
    """Text as it was typed. Browsers send each line break as CRLF."""

    def __init__(self, *, rows: int = 3, **options: Any) -> None:
        options.setdefault("widget", forms.Textarea({"rows": rows}))
        super().__init__(strip=False, **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")
