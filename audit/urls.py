"""This app's routes."""

from django.urls import path

from audit import api
from foundation.routing import WORKSPACE_API

urlpatterns = [path(WORKSPACE_API + "audit/events/", api.Events.as_view())]
