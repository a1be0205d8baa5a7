"""Tests that need Chromium. `make test-browser` runs them."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="session")
def browser():
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, filter(None, names))), None)
    if not program:
        pytest.exit("These tests need Chromium. Install it (apt install chromium), or name it in CHROMIUM.", 1)
    expect.set_options(timeout=30_000)  # as for the harness's own waits; Allure draws its page after it has loaded
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A page with no network, which must neither ask for one nor throw."""
    context = browser.new_context(offline=True)
    page, troubles = context.new_page(), []
    page.on("pageerror", troubles.append)
    page.on("request", lambda request: request.url.startswith("http") and troubles.append(request.url))
    yield page
    context.close()
    assert troubles == []
