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
MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware", "workspaces.signin.middleware.SignInRules"]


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
        "ACCOUNT_ADAPTER": "workspaces.signin.adapters.AccountAdapter",
        "SOCIALACCOUNT_ADAPTER": "workspaces.signin.adapters.SingleSignOnAdapter",
        "SOCIALACCOUNT_REAUTHENTICATION_REQUIRED": True,
        "MFA_ADAPTER": "workspaces.signin.adapters.SecondFactorAdapter",
        "MFA_TOTP_ISSUER": "Toolcrib",
        "MFA_TOTP_TOLERANCE": 1,
        "MFA_ALLOW_UNVERIFIED_EMAIL": True,
        "SESSION_COOKIE_AGE": 24 * 3600,
        "PASSWORD_RESET_TIMEOUT": 24 * 3600,
        "ALLAUTH_TRUSTED_PROXY_COUNT": env.int("TOOLCRIB_TRUSTED_PROXIES", 0),
        "ACCOUNT_SESSION_REMEMBER": True,
        "ACCOUNT_RATE_LIMITS": {"login": "120/m/ip", "login_failed": "30/m/ip,5/5m/key"},
        "ACCOUNT_LOGIN_METHODS": {"email"},
        "ACCOUNT_SIGNUP_FIELDS": ["email*", "password1*"],
        "ACCOUNT_USER_MODEL_USERNAME_FIELD": None,
        "ACCOUNT_EMAIL_VERIFICATION": "none",
        "ACCOUNT_DEFAULT_HTTP_PROTOCOL": public_url.partition(":")[0],
        "SOCIALACCOUNT_PROVIDERS": {"openid_connect": {"APPS": _providers(env)}},
    }
