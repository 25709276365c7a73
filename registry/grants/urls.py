"""This app's routes."""

from foundation.routing import routes
from registry.grants import api

urlpatterns = [routes({"grants": api.Grants})]
