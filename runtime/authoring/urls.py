"""This app's routes."""

from foundation.routing import routes
from runtime.authoring import api

urlpatterns = [routes({"packages": api.Packages})]
