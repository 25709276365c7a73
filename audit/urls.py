"""This app's routes."""

from audit.api import events, exports, log
from foundation.routing import routes

urlpatterns = [
    routes(
        {
            "audit": log.TheLog,
            "audit/events": events.Events,
            "audit/receipts": events.Receipts,
            "audit/exports": exports.Exports,
            "audit/schedules": exports.Schedules,
        }
    ),
]
