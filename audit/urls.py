"""This app's routes."""

from django.urls import include, path

from audit.api import events, exports, log
from foundation.routing import routes

urlpatterns = [
    path("w/<slug:slug>/review/", include("audit.pages.urls")),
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
