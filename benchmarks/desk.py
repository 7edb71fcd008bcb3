"""Time the review desk with a long queue: `python -m benchmarks.desk [WAITING_ITEMS]`.

Every waiting item is a copy of one specimen's record, and those at the head of the queue have its
image. Latency is measured in the browser, from a decision's keystroke to the first rendered frame
of the next item.
"""

import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from playwright.sync_api import sync_playwright

import tellerline
from benchmarks.browsers import launch_browser
from benchmarks.servers import describe_latencies, start_command
from tellerline.domain.hashing import hash_values
from tellerline.domain.settings import Settings
from tellerline.ledger.image_archive import get_archive_key
from tellerline.ledger.indexes import get_review_index
from tellerline.pipeline.context import open_home

_SPECIMEN = Path(__file__).parent.parent / "examples/specimen-mismatch.jpg"
_DECISION_COUNT = 30
_READING_PAUSE_MS = 1000
_COPY_STATEMENTS = (
    "INSERT INTO ledger SELECT 'item#' || id, 1, replace(row, :original, id)"
    " FROM ledger CROSS JOIN copies WHERE key = 'item#' || :original",
    "INSERT INTO index_entries SELECT index_name, replace(sort_key, :original, id)"
    " FROM index_entries CROSS JOIN copies WHERE sort_key LIKE '%' || :original",
    "UPDATE counters SET value = value * :count",
)
_MEASURE_DECISION_SCRIPT = """() => new Promise((resolve) => {
  const start = performance.now();
  new MutationObserver((_, observer) => {
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  }).observe(document.getElementById("name"), { childList: true });
  const options = { key: "r", altKey: true, bubbles: true };
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", options));
})"""


def fill_queue(home: Path, item_count: int) -> None:
    """Record the specimen, and repeat its row, index entries and counts under other ids."""
    (result,) = tellerline.process(_SPECIMEN, as_of="2027-01-04", home=home)
    stores = open_home(Settings(home=home)).stores
    archive = stores.results.read(get_archive_key(result.id))
    assert archive
    with closing(sqlite3.connect(home / "ledger.sqlite")) as database, database:
        database.execute("PRAGMA cache_size = -500000")
        database.execute("CREATE TEMP TABLE copies (id)")
        item_ids = sorted(map(hash_values, range(item_count - 1)))
        database.executemany("INSERT INTO copies VALUES (?)", zip(item_ids))
        for statement in _COPY_STATEMENTS:
            database.execute(statement, {"original": result.id, "count": item_count})
    for record in stores.items.query(get_review_index(None), 3 * _DECISION_COUNT):
        stores.results.write(get_archive_key(record.result.id), archive.data)


def measure_decisions(page_url: str) -> list[float]:
    """Return the milliseconds from each decision to the next item on screen."""
    with sync_playwright() as playwright, launch_browser(playwright, "chromium") as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 657})
        page.goto(page_url)
        latencies = []
        for _ in range(_DECISION_COUNT):
            page.locator("body[aria-busy=false] #front").wait_for()
            page.wait_for_timeout(_READING_PAUSE_MS)
            latencies.append(page.evaluate(_MEASURE_DECISION_SCRIPT))
        return latencies


def _measure_request(send_request: Callable[[], httpx.Response]) -> float:
    start = time.perf_counter()
    send_request().raise_for_status()
    return 1000 * (time.perf_counter() - start)


def run_benchmark(item_count: int, home: Path) -> None:
    fill_queue(home, item_count)
    with start_command(home, "review", "--no-open") as page_url:
        latencies = measure_decisions(page_url)
        print(f"{item_count:,} waiting: next item on screen: {describe_latencies(latencies)}")
        base_url, token = page_url.split("/?token=")
        headers = {"Authorization": f"Bearer {token}"}
        with httpx.Client(base_url=base_url, headers=headers, trust_env=False) as client:
            for label, send_request in {
                "lease of the next item": partial(client.post, "/api/next", json={}),
                "50 rows of the queue": partial(client.get, "/api/queue"),
                "search by amount": partial(client.get, "/api/search?text=250.00"),
            }.items():
                latencies = [_measure_request(send_request) for _ in range(_DECISION_COUNT)]
                print(f"{item_count:,} waiting: {label}: {describe_latencies(latencies)}")


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        run_benchmark(int(sys.argv[1]) if sys.argv[1:] else 100_000, Path(directory))
