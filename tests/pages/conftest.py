"""A real browser on the running stack."""

import pytest
from django.conf import settings
from django.db import connection
from playwright.sync_api import expect

from tests.support.browser import browser
from tests.support.visitor import visitor

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def chromium(stack):
    with pytest.MonkeyPatch.context() as patch, browser() as running:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop in this thread.
        yield running
        connection.close()


@pytest.fixture
def browse(chromium):
    """Opens a window, signed in as the person of a `Space`. A script error or a blocked load fails the test."""
    windows, faults = [], []

    def window(space, *, narrow=False, dark=False):
        context = chromium.new_context(
            base_url=settings.PUBLIC_URL,
            viewport={"width": 390 if narrow else 1280, "height": 800},
            color_scheme="dark" if dark else "light",
        )
        windows.append(context)
        name = settings.SESSION_COOKIE_NAME
        if space:
            context.add_cookies([{"name": name, "value": visitor(space).cookies[name].value, "url": space.url}])
        context.set_default_timeout(20_000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(settings.PUBLIC_URL) or faults.append(sent.url))
        return page

    yield window
    for context in windows:
        context.close()
    assert faults == []
