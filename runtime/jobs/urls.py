"""This app's routes."""

from foundation.routing import routes

urlpatterns = [routes({})]
