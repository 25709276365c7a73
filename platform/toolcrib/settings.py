"""Django's settings. The environment comes first, then the files that `toolcrib up` keeps in the home folder."""

import os
import re
from urllib.parse import quote, urlsplit

import django_stubs_ext
import environ

from foundation import logs
from foundation.errors import Refusal
from toolcrib import admin_settings, signin_settings
from toolcrib.databases import database_at
from toolcrib.home import Home
from toolcrib.resources import RESOURCES

django_stubs_ext.monkeypatch()


class _Env(environ.Env):
    ENVIRON = dict(os.environ)  # A copy, so that keys are not passed on to child processes.


_home = Home.find()
ENV = env = _Env()
for _file in (_home.keys, _home.services):
    if _file.exists():
        env.read_env(_file, encoding="utf-8-sig")


def _choice(name: str, choices: tuple[str, ...], default: str) -> str:
    value = str(env.str(name, "")).strip().lower()
    if value and value not in choices:
        raise Refusal(f"{name} must be one of {', '.join(choices)}.")
    return value or default


def _count(name: str, default: int) -> int:
    value = env.str(name, "").strip() or str(default)
    if not value.isdecimal() or not int(value):
        raise Refusal(f"{name} must be a whole number above 0.")
    return int(value)


HOME_DIR = _home.path
RESOURCES_DIR = RESOURCES
DEBUG = False
SECRET_KEY = env.str("TOOLCRIB_SECRET_KEY", "")

PUBLIC_URL = env.str("TOOLCRIB_PUBLIC_URL", "").strip().rstrip("/").lower() or "http://127.0.0.1:8400"
if not re.fullmatch(r"https?://(\[[0-9a-f:]+\]|[a-z0-9._-]+)(:[0-9]{1,5})?", PUBLIC_URL):
    raise Refusal("TOOLCRIB_PUBLIC_URL must look like https://tools.example.com, with no path.")
ALLOWED_HOSTS = [urlsplit(PUBLIC_URL).hostname or "", "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
if SESSION_COOKIE_SECURE:  # A proxy ends TLS, and says so.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_HSTS_SECONDS = 365 * 86_400
SESSION_COOKIE_NAME = "toolcrib_session"
CSRF_COOKIE_NAME = "toolcrib_csrf"

MAX_CALL_BYTES = 4 * 2**20
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 2**20

INSTALLED_APPS = [
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.postgres",
    *signin_settings.APPS,
    "guardian",
    "rest_framework",
    "django_filters",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "django_celery_beat",
    "audit",
    "workspaces",
    "registry",
    "registry.grants",
    "runtime.approvals",
    "runtime.calls",
    "runtime.jobs",
    "runtime.authoring",
    "toolcrib",
]
MIDDLEWARE = [
    "toolcrib.views.probes",
    "runtime.authoring.hosting.middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "toolcrib.slashes.SlashMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "toolcrib.pages.middleware.PageRules",
    *signin_settings.MIDDLEWARE,
]
ROOT_URLCONF = "toolcrib.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [RESOURCES / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "toolcrib.pages.look.context",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
TIME_ZONE = "UTC"
USE_I18N = False
FORMAT_MODULE_PATH = "toolcrib.formats"

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASE_URL = env.str("DATABASE_URL", f"postgres:///toolcrib?host={quote(str(_home.postgres))}")
MIGRATION_DATABASE_URL = env.str("MIGRATION_DATABASE_URL", DATABASE_URL)
_pool = {
    "min_size": 1,
    "max_size": _count("TOOLCRIB_DATABASE_CONNECTIONS", 8),
    "timeout": 0.2,
    "max_idle": 30,
    "reconnect_timeout": 1,  # Past this the pool stops backing off, and tries afresh when it is next asked.
}
DATABASES = {"default": database_at(DATABASE_URL, pool=_pool, server_side_binding=True, prepare_threshold=1)}

REDIS_URL = env.str("REDIS_URL", f"unix://{_home.valkey / 'socket'}")
CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}}

AUTH_USER_MODEL = "workspaces.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
ANONYMOUS_USER_NAME = None
# guardian's backend lets superusers through; `workspaces.permissions.can` asks guardian directly.
SILENCED_SYSTEM_CHECKS = ["guardian.W001"]
globals().update(signin_settings.read(env, PUBLIC_URL))
LOGIN_URL = "/accounts/login/"
LOGIN_REDIRECT_URL = "/admin/"
UNFOLD = admin_settings.UNFOLD

AUDIT_ACCESS = "workspaces.reviewing.WorkspaceAccess"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["workspaces.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["foundation.rest.ExactJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "foundation.rest.Pages",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "foundation.openapi.Schema",
    "EXCEPTION_HANDLER": "foundation.rest.handle_exception",
    "DEFAULT_METADATA_CLASS": None,  # The OpenAPI description says what OPTIONS would.
    "UNAUTHENTICATED_USER": None,
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Toolcrib",
    "DESCRIPTION": "Governed, sandboxed and audited tools for AI agents.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": r"/api/v1(/workspaces/\{slug\})?",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

LOGGING = logs.configuration(
    _choice("TOOLCRIB_LOG_LEVEL", logs.LEVELS, "warning"), _choice("TOOLCRIB_LOG_FORMAT", logs.FORMATS, "")
)
METRICS_TOKEN = env.str("TOOLCRIB_METRICS_TOKEN", "").strip()
TRACING = any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT"))
