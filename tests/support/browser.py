"""A real browser: Debian's chromium under playwright. A test asks for `page`."""

from urllib.parse import urlsplit

import pytest

from tests.support.needs import program


@pytest.fixture
def page():
    """A page that can reach only files and loopback. `page.errors` lists its uncaught exceptions, and
    `page.outside` the addresses elsewhere that it asked for."""
    from playwright.sync_api import sync_playwright

    def keep_local(route):
        address = urlsplit(route.request.url)
        if address.scheme == "file" or address.hostname == "127.0.0.1":
            return route.continue_()
        page.outside.append(route.request.url)
        return route.abort()

    chromium = program("chromium")
    with sync_playwright() as playwright:
        # With no GPU, WebGL plots need the software renderer.
        browser = playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(180_000)  # A busy machine draws slowly.
        page.errors, page.outside = [], []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.route("**/*", keep_local)
        yield page
        browser.close()
