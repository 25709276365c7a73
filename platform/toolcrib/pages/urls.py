"""The pages under /w/{slug}/."""

from django.urls import include, path

from toolcrib.pages import dashboard, explorer, inbox, usage

_PAGES = [
    path("", dashboard.switch),
    path("approvals/", inbox.listing, name="approvals"),
    path("approvals/<uuid:request_id>/", inbox.detail, name="approval"),
    path("approvals/<uuid:request_id>/arguments/", inbox.arguments, name="approval-arguments"),
    path("approvals/<uuid:request_id>/source/", inbox.source, name="approval-source"),
    path("explorer/", explorer.start, name="explorer"),
    path("explorer/<uuid:session_id>/", explorer.explore, name="explorer-session"),
    path("explorer/<uuid:session_id>/connect/", explorer.connect, name="explorer-connect"),
    path("explorer/<uuid:session_id>/end/", explorer.end, name="explorer-end"),
    path("usage/", usage.usage, name="usage"),
]

urlpatterns = [path("w/<slug:slug>/", include(_PAGES))]
