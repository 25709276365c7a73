"""django-unfold's settings. The sidebar is in `toolcrib.pages.navigation`."""

from typing import Any

_TEAL = {
    "50": "#eefbfa",
    "100": "#d2f4f1",
    "200": "#a6e8e4",
    "300": "#6fd6d2",
    "400": "#3fc1bf",
    "500": "#22aaab",
    "600": "#0b6e75",
    "700": "#0c5a61",
    "800": "#0f484e",
    "900": "#113c41",
    "950": "#052428",
}

UNFOLD: dict[str, Any] = {
    "SITE_TITLE": "Toolcrib",
    "SITE_HEADER": "Toolcrib",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/toolcrib/icon.svg"}],
    "SHOW_HISTORY": False,  # The audit log is the history. Django's own would always be empty.
    "SHOW_VIEW_ON_SITE": False,
    "DASHBOARD_CALLBACK": "toolcrib.pages.dashboard.context",
    "COLORS": {"primary": _TEAL},
    "STYLES": [f"/static/toolcrib/{name}.css" for name in ("frame", "components", "charts")],
    "SCRIPTS": ["/static/toolcrib/pages.js"],
}
