"""This app's routes."""

from foundation.routing import routes
from runtime.jobs import api

urlpatterns = [routes({"jobs": api.Jobs})]
