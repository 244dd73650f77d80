"""Headless Chromium with the network closed, for the tests and the benchmark of the pages."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)  # milliseconds, for a busy machine

_READY = """Promise.race([
  window.ready?.then(() => null),
  new Promise((_, fail) => setTimeout(fail, 60_000, "The page never became ready.")),
])"""
_SCREEN_POINT = """([lon, lat]) => ready.then((page) => {
  const map = page.map ?? page, [west, south, east, north] = map.view();
  const x = EARTH_RADIUS * lon * Math.PI / 180;
  const y = EARTH_RADIUS * Math.asinh(Math.tan(lat * Math.PI / 180));
  const box = map.canvas.getBoundingClientRect();
  return [box.x + box.width * (x - west) / (east - west),
          box.y + box.height * (north - y) / (north - south)];
})"""


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        # No name resolves; of addresses, only loopback does.
        closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=program, args=[closed])
        yield browser
        browser.close()


@contextmanager
def opened(browser, url):
    """A page that has drawn its map. It must log no error and ask nothing of another host."""
    page, problems = browser.new_page(viewport={"width": 1400, "height": 900}), []

    def note_message(message):
        if message.type in ("error", "warning"):
            problems.append(message.text)

    def note_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            problems.append(request.url)

    page.on("console", note_message)
    page.on("request", note_request)
    page.on("pageerror", lambda error: problems.append(error.stack))
    try:
        page.goto(url)
        wait_until_ready(page)
        yield page
        assert not problems, problems
    finally:
        page.close()


def wait_until_ready(page):
    page.evaluate(_READY)


def screen_point(page, shape):
    inside = shape.representative_point()
    return page.evaluate(_SCREEN_POINT, [inside.x, inside.y])


def click_on(page, shape):
    page.mouse.click(*screen_point(page, shape))
