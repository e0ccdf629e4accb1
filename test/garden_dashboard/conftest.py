import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("the browser tests need chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=120_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A phone's page. It must raise no error, need no other host and fit the screen's width."""
    page = browser.new_page(viewport={"width": 390, "height": 844})
    page.set_default_timeout(120_000)
    errors, urls = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    width = page.evaluate("document.documentElement.scrollWidth")
    page.close()
    assert not errors and width <= 390
    assert all(url.startswith(("http://127.0.0.1:", "file:", "data:", "blob:")) for url in urls)


@pytest.fixture
def capture(page):
    """Save a phone's and a desktop's screenshot in $SCREENSHOT_DIRECTORY, if that is set."""

    def save_screenshots(name):
        if directory := os.environ.get("SCREENSHOT_DIRECTORY"):
            for width, height in (1280, 900), (390, 844):
                page.set_viewport_size({"width": width, "height": height})
                page.evaluate("scrollTo(0, 0)")
                page.wait_for_timeout(1000)  # Plotly redraws after a delay
                page.screenshot(path=f"{directory}/{name}-{width}.png")

    return save_screenshots
