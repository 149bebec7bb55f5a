"""A real browser, started once for each file of tests."""

import shutil
from contextlib import ExitStack
from functools import cache

import pytest

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


_open = ExitStack()


@cache
def _browser():
    from playwright.sync_api import sync_playwright

    _open.callback(_browser.cache_clear)
    return _open.enter_context(sync_playwright()).chromium.launch(executable_path=BROWSER)


def close():
    _open.close()


def new_page():
    if not BROWSER:
        pytest.skip("needs Chromium on the PATH")
    return _browser().new_page(viewport={"width": 1700, "height": 900})


def text_at(address):
    with new_page() as page:
        page.goto(address)
        return page.locator("body").text_content()
