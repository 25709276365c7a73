"""The review's routes, under a workspace."""

from django.urls import path

from audit.pages import access, events, evidence, reports

urlpatterns = [
    path("", events.events, name="review"),
    path("events/<uuid:event_id>/", events.event, name="review-event"),
    path("calls/<uuid:call_id>/", events.call, name="review-call"),
    path("calls/<uuid:call_id>/receipt/", events.receipt, name="review-receipt"),
    path("reports/", reports.reports, name="review-reports"),
    path("reports/<slug:name>/", reports.report, name="review-report"),
    path("access/", access.access_review, name="review-access"),
    path("exports/", evidence.exports, name="review-exports"),
    path("exports/<uuid:export_id>/", evidence.export_file, name="review-export"),
    path("integrity/", evidence.state, name="review-integrity"),
]
