"""A real Chromium, which opens local files with the network off."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "these tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Open HTML, and check that it drew every image, fitted the screen and fetched nothing."""

    def visit(html, width=1100):
        path = tmp_path / "page.html"
        path.write_text(html, "utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.goto(path.as_uri())
        page.screenshot(path=tmp_path / "page.png", full_page=True)

        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert complaints == []
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert min(widths) > 300
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    return visit
