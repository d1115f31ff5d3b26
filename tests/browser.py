"""Fixtures that open pages in Chromium. Without it their tests are skipped, except in CI, where they fail."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        expect.set_options(timeout=20_000)
        yield browser


def _page(browser, **options):
    with browser.new_page(**options) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture
def page(browser):
    """An error in its scripts fails the test."""
    yield from _page(browser)


@pytest.fixture
def phone(browser):
    """A page with a phone's width and a touch screen."""
    yield from _page(browser, **PHONE)
