"""This app's routes."""

from django.urls import path

from foundation.routing import WORKSPACE_API, routes
from runtime.calls.api import calls, tools

urlpatterns = [routes({"calls": calls.Calls}), path(WORKSPACE_API + "tools/", tools.Tools.as_view())]
