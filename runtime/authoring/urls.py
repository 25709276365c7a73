"""This app's routes."""

from django.urls import path

from foundation.routing import routes
from runtime.authoring import hosting
from runtime.authoring.api import descriptors, draft_tests, instances, management, packages

urlpatterns = [
    routes(
        {
            "packages": packages.Packages,
            "instances": instances.Instances,
            "descriptors": descriptors.Descriptors,
            "catalogue": descriptors.Catalogue,
            "tests": draft_tests.DraftTests,
            "authoring-agents": management.AuthoringAgents,
            "approvals": management.Proposals,
        }
    ),
    path("ui/<uuid:package_id>/", hosting.open_ui, name="hosted-ui"),
]
