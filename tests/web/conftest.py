"""Fixtures of the web tests. They share one home, so that its models are loaded only once."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.browsers import BROWSER_EXECUTABLES, launch_browser
from tellerline.domain.settings import Settings
from tellerline.pipeline.context import open_home
from tests.operations import read_csv
from tests.servers import serve_desk
from tests.web.desk_window import DeskWindow


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(autouse=True)
def home(shared_home, monkeypatch):
    monkeypatch.setenv("TELLERLINE_HOME", str(shared_home))
    monkeypatch.delenv("TELLERLINE_COUNTRY", raising=False)
    open_home(Settings.from_environment())
    (shared_home / "lists/standing.json").unlink(missing_ok=True)
    shutil.rmtree(shared_home / "uploads", ignore_errors=True)
    with closing(sqlite3.connect(shared_home / "ledger.sqlite", timeout=60)) as database:
        database.executescript(
            "DELETE FROM ledger WHERE key != 'ledger#format';"
            "DELETE FROM index_entries; DELETE FROM counters;"
        )
    return shared_home


@pytest.fixture
def context():
    return open_home(Settings.from_environment())


@pytest.fixture
def desk_client(context):
    with serve_desk(context) as client:
        yield client


@pytest.fixture
def export_payments(command, tmp_path):
    def export():
        assert command("export", tmp_path / "day.csv", "--only", "accept")[0] == 0
        return read_csv(tmp_path / "day.csv")

    return export


@pytest.fixture(scope="module")
def browser_name():
    return "chromium"


@pytest.fixture(scope="module")
def browser(browser_name):
    if not shutil.which(BROWSER_EXECUTABLES[browser_name]):
        pytest.skip(f"{BROWSER_EXECUTABLES[browser_name]} is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, launch_browser(playwright, browser_name) as launched:
        yield launched


@pytest.fixture
def open_window(browser, desk_client):
    """Return a function that opens the desk in a new window, optionally on one item."""
    browser_context = browser.new_context(viewport={"width": 1366, "height": 657})
    errors, hosts = [], set()

    def open_page(item_id="", client=desk_client, access_key=None):
        page = browser_context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2].split(":")[0]))
        page.goto(f"{client.page_url}#{item_id}")
        window = DeskWindow(page)
        if access_key:
            window.sign_in(access_key)
        window.wait_until_idle()
        return window

    yield open_page
    browser_context.close()
    assert (errors, hosts) == ([], {"127.0.0.1"})
