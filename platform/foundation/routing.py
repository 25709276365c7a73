"""Where the REST API's routes live."""

from collections.abc import Mapping
from typing import Any

from django.urls import URLResolver, include, path
from rest_framework.routers import SimpleRouter

API = "api/v1/"
WORKSPACE_API = API + "workspaces/<slug:slug>/"


def routes(viewsets: Mapping[str, Any], under: str = WORKSPACE_API) -> URLResolver:
    router = SimpleRouter(use_regex_path=False)
    for prefix, viewset in viewsets.items():
        router.register(prefix, viewset, basename=prefix)
    return path(under, include(router.urls))
