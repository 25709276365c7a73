"""One real stack for the whole run. Each test makes a workspace of its own in it, so nothing is ever flushed."""

import os
import shutil
import tempfile
from pathlib import Path

import django
import pytest
from hypothesis import settings

from toolcrib.home import Home
from toolcrib.stack import background
from toolcrib.stack.configuration import lay_out

for name in [
    *(name for name in os.environ if name.startswith("TOOLCRIB_")),
    "DATABASE_URL",
    "MIGRATION_DATABASE_URL",
    "REDIS_URL",
]:
    os.environ.pop(name, None)

HOME = Home(Path(tempfile.mkdtemp(prefix="toolcrib-test-")))
PORT = background.free_port()
SHARED = Path(__file__).parents[2] / "shared"

lay_out(HOME).save_services(PORT)
os.environ.update(TOOLCRIB_HOME=str(HOME.path), DJANGO_SETTINGS_MODULE="toolcrib.settings")
django.setup()

import toolcrib.celery  # noqa: E402, F401  Services that tests call send their messages through this app.
from tests.support.upstream import Upstream  # noqa: E402
from tests.support.workspace import Space  # noqa: E402

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


def pytest_unconfigure():
    shutil.rmtree(HOME.path, ignore_errors=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.skip("needs the public test data in ../shared")


@pytest.fixture(scope="session")
def shared():
    return SHARED


@pytest.fixture(scope="session")
def stack():
    """`toolcrib up`, running. This process's ORM is connected to its database, as the application's role."""
    from django.db import connection

    with background.running(HOME, PORT, {"TOOLCRIB_EGRESS_ALLOW": "127.0.0.1/32", "TOOLCRIB_LOG_FORMAT": "text"}):
        yield HOME
        connection.close()
        connection.close_pool()


@pytest.fixture
def space(stack):
    """A new workspace, as its owner."""
    return Space.create()


@pytest.fixture
def outsider(stack):
    """Another workspace, whose owner has nothing to do with `space`."""
    return Space.create()


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server
