import os
import shutil

import pytest

from runtime.sandbox import runner
from tests.runtime.sandbox.support import mirror


@pytest.fixture(scope="session", autouse=True)
def runtimes():
    assert runner.prepare() == {}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("TOOLCRIB_EGRESS_ALLOW", "127.0.0.1/32")
    with mirror() as running:
        yield running


@pytest.fixture
def other(server):
    with mirror() as running:
        yield running


@pytest.fixture(scope="session")
def node():
    if not (path := shutil.which("node")) and not os.environ.get("CI"):
        pytest.skip("needs Node.js")
    return path
