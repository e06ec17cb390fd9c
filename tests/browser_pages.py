"""Fixtures and helpers for the tests of the pages.

`TEST_BROWSER=firefox` runs them in Firefox.
Firefox 153 needs Playwright 1.62, because 1.66 sends a command that it lacks. Only some of the
tests pass there, for reasons that are not yet known.
"""

import csv
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright

from ovda.flows.launcher import launch_adapt
from ovda.pipeline.request import open_store
from ovda.review.server import start_server
from ovda.review.session import open_session
from ovda.review.worker import Worker
from ovda.runs.records import iter_runs
from ovda.runs.results import Results

IS_FIREFOX = os.environ.get("TEST_BROWSER") == "firefox"
EXECUTABLES = ("firefox-esr", "firefox") if IS_FIREFOX else ("chromium", "chromium-browser", "google-chrome")
REVIEW_DIRECTORY = Path("review")
SPECIAL_CLASS_NAMES = ["=1+1", "</script><img src=x onerror=alert(1)>", 'say "hi", it\'s $x$ [b]{{7}}', "猫"]
SPECIAL_FILE_NAMES = [
    "=cmd|' calc'!A0.png",
    '<img src=x onerror="alert(1)">.png',
    "-a, b\x1b[31m.png",
    " @é\n.png",
]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (executable := next(filter(None, map(shutil.which, EXECUTABLES)), None)):
        pytest.skip(f"needs {EXECUTABLES[0]} on the PATH")
    with sync_playwright() as playwright:
        if IS_FIREFOX:  # this channel drives a stock Firefox, through WebDriver BiDi
            preferences = {"network.dns.disabled": True}
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=executable, firefox_user_prefs=preferences
            )
        else:
            offline_arguments = [
                "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
                "--disable-quic",
            ]
            yield playwright.chromium.launch(executable_path=executable, args=offline_arguments)


@pytest.fixture
def open_page(browser):
    """A function that opens a URL in a new tab. Asserts no console output, dialog or outside request."""
    unexpected_events, context = [], browser.new_context()
    context.set_default_timeout(60_000)

    def open_url(url):
        def record_request(request):
            if not request.url.startswith((url, "data:", "blob:")):
                unexpected_events.append(request.url)

        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: unexpected_events.append(str(message)))
        page.on("request", record_request)
        page.goto(url)
        return page

    yield open_url
    context.close()
    assert unexpected_events == []


@contextmanager
def serve_review(store=None, run_id=None, has_worker=True):
    """Yield the session and the URL of the review of a run, by default the latest."""
    store = open_store(store)
    run = next(run for run in iter_runs(store) if run_id in (None, run.id))
    with (
        open_session(Results(store, run), REVIEW_DIRECTORY.absolute()) as session,
        start_server(session) as url,
    ):
        thread = Thread(target=Worker(session, launch_adapt).run_until_closed if has_worker else None)
        thread.start()
        try:
            yield session, url
        finally:
            session.close()
            thread.join()


def create_special_source(photos, class_names):
    """Return the options of a run whose file names and class names are hostile to HTML and spreadsheets."""
    Path("special").mkdir()
    for name, file in zip(SPECIAL_FILE_NAMES, photos.glob("Bag/*"), strict=False):
        shutil.copy(file, Path("special", name))
    Path("names.txt").write_text("\n".join(class_names))
    return ["special", "--classes", "names.txt", "--method", "zero-shot"]


def read_answers(file):
    """Return labels by path, without withdrawn ones."""
    with open(file, encoding="utf-8-sig", newline="") as stream:
        return {row["path"]: row["label"] for row in csv.DictReader(stream) if row["label"]}


def open_tab(page, name):
    page.get_by_role("navigation").get_by_text(name, exact=True).click()
    expect(page.locator("nav a[aria-current]")).to_have_text(name)


def wait_until_answerable(page):
    expect(page.get_by_label("Answer", exact=True)).to_have_attribute("data-ready", "true")


def press_when_answerable(page, key):
    """Press `key`, and return the paths of the images that were on screen."""
    wait_until_answerable(page)
    paths = list_tile_paths(page)
    page.keyboard.press(key)
    return paths


def list_tile_paths(page):
    return page.locator(".tile").evaluate_all("tiles => tiles.map(tile => tile.title)")


def expect_correction_count(page, count):
    expect(page.locator("footer button").first).to_have_text(f"{count} correction{'s' * (count != 1)}")
