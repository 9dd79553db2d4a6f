"""Real Chromium. A test module gets the `page` fixture with `pytest_plugins = ["browser"]`."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

# No other name resolves, so a page that reaches out is caught without anything leaving the machine.
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=[OFFLINE])


# Playwright keeps an event loop running in this thread, which must not outlast the tests that use it.
@pytest.fixture(scope="module")
def chromium():
    if not find_chromium():
        pytest.skip("there is no chromium on PATH")
    with launched() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    """A page that fails its test on a console error, a dialog or a request to another machine."""
    faults = []

    def check_request(request):
        address = urlsplit(request.url)
        if address.scheme not in ("file", "data", "blob") and address.hostname not in ("127.0.0.1", "localhost"):
            faults.append(f"outside request: {request.url}")

    def check_dialog(dialog):
        faults.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    with chromium.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", check_request)
        page.on("dialog", check_dialog)
        yield page
    assert faults == []
