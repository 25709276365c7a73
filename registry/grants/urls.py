"""This app's routes."""

from foundation.routing import routes
from registry.grants.api import definitions, grants, permissions, plans

urlpatterns = [
    routes(
        {
            "grants": grants.Grants,
            "definitions": definitions.Definitions,
            "permissions": permissions.Permissions,
            "plan": plans.Plan,
            "apply": plans.Apply,
        }
    )
]
