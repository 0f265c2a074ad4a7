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
        # With no GPU, the dashboard's WebGL plots need the software renderer.
        browser = playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(180_000)  # A busy machine draws slowly.
        page.errors, page.outside = [], []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.route("**/*", keep_local)
        yield page
        browser.close()


def assert_tab_reaches_everything(page):
    """In the page's order, and then leaves the page's last control. Enter unfolds each section on the way."""
    controls = "[...document.querySelectorAll('a, input, summary')].filter(each => each.checkVisibility())"
    reached = 0
    while reached < page.evaluate(f"{controls}.length"):
        page.keyboard.press("Tab")
        assert page.evaluate(f"{controls}.indexOf(document.activeElement)") == reached
        if page.evaluate("document.activeElement.matches('details:not([open]) > summary')"):
            page.keyboard.press("Enter")
        reached += 1
    page.keyboard.press("Tab")
    assert not reached or page.evaluate(f"{controls}.indexOf(document.activeElement)") != reached - 1
    assert not page.locator("details:not([open]):visible").count()
    return reached


class Phone:
    """Turns the page into a touch screen 390 pixels wide."""

    def __init__(self, page):
        self.page, self.input = page, page.context.new_cdp_session(page)
        page.set_viewport_size({"width": 390, "height": 844})
        self.input.send("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def tap(self, x, y):
        self._touch([(x, y)])

    def assert_scrolls_from(self, part):
        """A swipe that starts on this part scrolls the page back towards its top."""
        part.evaluate("part => part.scrollIntoView({ block: 'end' })")
        self.page.evaluate("scrollBy(0, 250)")
        box, before = part.bounding_box(), self.page.evaluate("scrollY")
        x, y = box["x"] + box["width"] / 2, min(box["y"] + box["height"] - 20, 700)
        self.page.evaluate("ended = false; addEventListener('scrollend', () => (ended = true))")
        self._touch([(x, y + step) for step in (0, 40, 80, 120, 120, 120)])
        self.page.wait_for_function("before => ended && scrollY <= before - 50", arg=before)

    def _touch(self, path):
        for step, (x, y) in enumerate(path):
            kind = "touchMove" if step else "touchStart"
            self.input.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        self.input.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def out_of_sight(page):
    """The text of whatever is wider than its place."""
    return page.locator("html, .scroll, pre").evaluate_all(
        "parts => parts.filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText)"
    )
