"""The OpenAPI description, the admin site, and the settings that a deployment is checked for."""

import io
import os
import subprocess
import sys

import pytest
import yaml
from django.apps import apps
from django.contrib import admin
from django.core.management import call_command

from tests.support.processes import toolcrib

OURS = ("audit", "workspaces", "registry", "runtime", "toolcrib", "foundation")


def test_the_openapi_description_is_valid_and_has_no_warning():
    written = io.StringIO()
    call_command("spectacular", "--fail-on-warn", "--validate", stdout=written)
    assert "post" in yaml.safe_load(written.getvalue())["paths"]["/api/v1/workspaces/{slug}/calls/"]


def test_every_model_of_ours_is_in_the_admin_site():
    ours = {model for model in apps.get_models() if model.__module__.startswith(OURS)}
    assert len(ours) > 30
    assert sorted(model._meta.label for model in ours if not admin.site.is_registered(model)) == []


def test_behind_tls_the_deployment_check_is_clean(request):
    done = subprocess.run(
        [sys.executable, request.config.rootpath / "manage.py", "check", "--deploy", "--fail-level", "WARNING"],
        env=os.environ | {"TOOLCRIB_PUBLIC_URL": "https://tools.example.com"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_with_tracing_off_a_server_loads_none_of_its_sdk():
    script = """from toolcrib import servers; servers.import_shared(); import sys, toolcrib.asgi
print([name for name in sys.modules if name.startswith("opentelemetry.sdk.")])"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOOLCRIB_PUBLIC_URL", "tools.example.com"),
        ("TOOLCRIB_LOG_LEVEL", "loud"),
        ("TOOLCRIB_DATABASE_CONNECTIONS", "many"),
        ("TOOLCRIB_ENCRYPTION_KEYS", "short"),
        ("TOOLCRIB_SECRET_KEY", ""),
        ("REDIS_URL", "valkey://127.0.0.1"),
        ("TOOLCRIB_EGRESS_ALLOW", "everything"),
    ],
)
def test_a_bad_setting_is_named_at_start(name, value):
    assert name in toolcrib("worker", status=1, **{name: value}).stderr
