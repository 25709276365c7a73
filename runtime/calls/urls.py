"""This app's routes."""

from django.urls import path

from foundation.routing import WORKSPACE_API, routes
from runtime.calls.api import calls, tools, usage, webhooks

urlpatterns = [
    routes({"calls": calls.Calls, "budgets": usage.Budgets, "webhooks": webhooks.Webhooks}),
    path(WORKSPACE_API + "tools/", tools.Tools.as_view()),
    path(WORKSPACE_API + "usage/", usage.UsageView.as_view()),
]
