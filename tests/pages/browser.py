"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src=x onerror="document.title=1"><b id=x>'
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    program = shutil.which("chromium") or pytest.skip("needs chromium")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextmanager
def tab(browser, **options):
    """A page in which no script may fail, and nothing may run into its content security policy."""
    page = browser.new_page(**{"viewport": {"width": 1280, "height": 860}, **options})
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert faults == []


def assert_no_markup_came_alive(page):
    assert page.locator("img[src=x], #x").count() == 0


def fits_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
