"""A real browser for tests."""

import os
import shutil
from contextlib import contextmanager
from importlib.util import find_spec

import pytest


@contextmanager
def browser():
    """Chromium, through Playwright. Its event loop runs on this thread, so use the ORM before or after."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program or not find_spec("playwright"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Playwright, and Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as running:
        yield running


def faults_of(page, part=None):
    """What axe finds serious in the page, or in one part of it, and whether it is wider than its window."""
    from axe_playwright_python.sync_playwright import Axe

    found = [each for each in Axe().run(page, part).response["violations"] if each["impact"] in ("serious", "critical")]
    faults = [(page.url, each["id"], each["nodes"][0]["html"][:200]) for each in found]
    return faults + [(page.url, "too wide")] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
