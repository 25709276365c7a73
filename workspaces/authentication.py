"""Bearer tokens for DRF. `request.user` is an `Actor`."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from workspaces import credentials
from workspaces.actors import Actor


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Actor, None] | None:
        header = request.headers.get("Authorization")
        if header is None:
            return None
        return Actor.holding(credentials.valid_token(credentials.from_header(header))), None


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


def actor_of(request: Any) -> Actor:
    """For an API request, or for a page's request by someone who is signed in."""
    return request.user if isinstance(request.user, Actor) else Actor.of(request.user)
