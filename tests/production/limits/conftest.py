import pytest
from django.conf import settings

from tests.production.limits.cap import capped
from tests.support.workspace import eventually
from toolcrib.stack.background import is_ready


@pytest.fixture(autouse=True)
def ready(stack):
    """The cap may have killed a process in the trial before."""
    eventually(lambda: is_ready(settings.PUBLIC_URL))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with capped():
        return (yield)
