"""Gives pages outside the admin site the styles and colours that unfold's skeleton expects."""

from typing import Any

from django.http import HttpRequest
from unfold.settings import get_config


def context(request: HttpRequest) -> dict[str, Any]:
    config = get_config()
    return {
        "styles": config["STYLES"],
        "scripts": config["SCRIPTS"],
        "site_favicons": config["SITE_FAVICONS"],
        "colors": config["COLORS"],
    }
