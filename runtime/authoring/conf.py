"""Where hosted UIs live."""

from urllib.parse import SplitResult, urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def ui_base(public_url: str, configured: str) -> SplitResult | None:
    """Each package's origin is a subdomain of this. None if the platform is not local and no domain is set."""
    public = urlsplit(public_url)
    host = public.hostname or ""
    if not configured:
        port = f":{public.port}" if public.port else ""
        return urlsplit(f"{public.scheme}://ui.localhost{port}") if host in _LOOPBACK else None
    base = urlsplit(configured.strip().rstrip("/").lower())
    if base.scheme not in ("http", "https") or not base.hostname or base.path or base.query or "*" in base.netloc:
        raise ImproperlyConfigured("TOOLCRIB_UI_URL must be a scheme and a domain, such as https://ui.example.net.")
    related = f".{host}".endswith(f".{base.hostname}") or base.hostname.endswith(f".{host}")
    if related and host != "localhost":
        raise ImproperlyConfigured(
            "TOOLCRIB_UI_URL must be neither above nor below the platform's own domain: a hosted page could set its "
            "cookies. Use a separate domain."
        )
    return base


UI_BASE = ui_base(settings.PUBLIC_URL, settings.ENV.str("TOOLCRIB_UI_URL", ""))
