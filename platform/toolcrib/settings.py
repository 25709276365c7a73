"""Django's settings. The environment comes first, then the files that `toolcrib up` keeps in the home folder."""

import os
from urllib.parse import quote, urlsplit

import django_stubs_ext
import environ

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
        env.read_env(_file)

HOME_DIR = _home.path
RESOURCES_DIR = RESOURCES
DEBUG = False
SECRET_KEY = env.str("TOOLCRIB_SECRET_KEY", "")

PUBLIC_URL = env.str("TOOLCRIB_PUBLIC_URL", "http://127.0.0.1:8400").rstrip("/")
ALLOWED_HOSTS = [urlsplit(PUBLIC_URL).hostname or "", "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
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
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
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

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASE_URL = env.str("DATABASE_URL", f"postgres:///toolcrib?host={quote(str(_home.postgres))}")
MIGRATION_DATABASE_URL = env.str("MIGRATION_DATABASE_URL", DATABASE_URL)
_pool = {
    "min_size": 1,
    "max_size": env.int("TOOLCRIB_DATABASE_CONNECTIONS", 8),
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

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "psycopg.pool": {"level": "ERROR"}},
}
