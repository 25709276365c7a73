"""This app's routes."""

from foundation.routing import routes
from runtime.approvals.api import channels, requests, rules

urlpatterns = [
    routes(
        {
            "approvals": requests.Approvals,
            "inputs": requests.Inputs,
            "approval-rules": rules.Rules,
            "channels": channels.Channels,
        }
    )
]
