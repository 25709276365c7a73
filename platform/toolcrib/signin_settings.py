"""django-allauth's settings: passwords, a second factor, and single sign-on through OpenID Connect."""

from typing import Any

import environ

APPS = [
    "django.contrib.humanize",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
]
MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]


def _providers(env: environ.Env) -> list[dict[str, Any]]:
    issuer = env.str("TOOLCRIB_OIDC_ISSUER", "").strip()
    if not issuer:
        return []
    return [
        {
            "provider_id": "sso",
            "name": env.str("TOOLCRIB_OIDC_NAME", "single sign-on"),
            "client_id": env.str("TOOLCRIB_OIDC_CLIENT_ID"),
            "secret": env.str("TOOLCRIB_OIDC_CLIENT_SECRET"),
            "settings": {"server_url": issuer, "oauth_pkce_enabled": True},
        }
    ]


def read(env: environ.Env, public_url: str) -> dict[str, Any]:
    return {
        "ACCOUNT_ADAPTER": "workspaces.signin.InvitationOnlyAdapter",
        "ACCOUNT_LOGIN_METHODS": {"email"},
        "ACCOUNT_SIGNUP_FIELDS": ["email*", "password1*"],
        "ACCOUNT_USER_MODEL_USERNAME_FIELD": None,
        "ACCOUNT_EMAIL_VERIFICATION": "none",
        "ACCOUNT_DEFAULT_HTTP_PROTOCOL": public_url.partition(":")[0],
        "SOCIALACCOUNT_PROVIDERS": {"openid_connect": {"APPS": _providers(env)}},
    }
