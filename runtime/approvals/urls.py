"""This app's routes."""

from foundation.routing import routes
from runtime.approvals import api

urlpatterns = [routes({"approvals": api.Approvals})]
