"""The dashboard in headless Chromium."""

import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from symphony.web.access import new_token
from symphony.web.app import create_app
from tests.support.stage import PATIENCE_S
from tests.web.fleet import serve

FLAGS = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync "
    "--no-proxy-server"
)
# Shortens the pauses between a visible page's polls, and notes the length of each that is asked for.
HURRY = """
const wait = setTimeout;
window.pauses = [];
window.setTimeout = (action, ms) => (pauses.push(ms), wait(action, ms <= 2000 ? ms / 12 : ms));
"""


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS.split())


@pytest.fixture
def open_page(browser, stage):
    """No script may fail, break the page's policy, or ask another server. Pages close before the stage does."""
    faults, contexts = [], []

    def open_page(url, token=None, **options):
        contexts.append(context := browser.new_context(**options))
        context.add_init_script(HURRY)
        context.on("weberror", lambda report: faults.append(report.error))
        context.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        context.on("request", lambda asked: asked.url.startswith((f"{url}/", f"blob:{url}/")) or faults.append(asked))
        page = context.new_page()
        page.goto(f"{url}/#token={token}" if token else url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def visit(open_page, stage):
    """Starts the daemon and opens its page."""

    def visit(*, with_token=True, **options):
        url, token = serve(stage)
        return open_page(url, with_token and token, **options)

    return visit


@pytest.fixture
def visit_journals(open_page, stage, monkeypatch):
    """Opens the page of a server with no daemon, for a test that writes the journals itself."""
    monkeypatch.setenv("HOME", stage.env["HOME"])
    for name in ("XDG_DATA_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    app = create_app(stage.state, str(stage.workflow), is_loopback=True)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()

    def visit(*, with_token=True, **options):
        return open_page(f"http://127.0.0.1:{server.port}", with_token and new_token(stage.state), **options)

    yield visit
    server.shutdown()
