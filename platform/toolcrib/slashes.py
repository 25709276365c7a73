"""What happens to an address that lacks its last slash."""

from django.http import HttpRequest
from django.middleware.common import CommonMiddleware


class SlashMiddleware(CommonMiddleware):
    def should_redirect_with_slash(self, request: HttpRequest) -> bool:
        """Clients follow a redirect with GET, which would turn a forgotten slash into a success that did nothing."""
        return request.method in ("GET", "HEAD") and super().should_redirect_with_slash(request)
