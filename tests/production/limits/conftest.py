import pytest
from django.conf import settings

from tests.production.limits.cap import capped, renew_web
from tests.support.workspace import eventually
from toolcrib.stack.background import is_ready


@pytest.fixture(autouse=True)
def ready(stack):
    """The trial before may have had a process killed, or left one large."""
    renew_web()
    eventually(lambda: is_ready(settings.PUBLIC_URL))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with capped():
        return (yield)
