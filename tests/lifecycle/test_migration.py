"""Migration of a home and a stack from storage format 1, without data loss.

The archives in format_1/ hold the rows and objects that release 0.1.0 wrote for the specimens:
an accepted check that is also a reference, a corrected and accepted one, a stopped one, a note
that failed, and a cash letter of a credit, a check with no image and a return. SCANS is a
placeholder for the directory of the files.
"""

import json
import os
import zipfile
from pathlib import Path

import pytest

import tellerline
from tellerline.ledger import migrations
from tellerline.ledger.outbox import get_result_key
from tellerline.pipeline.context import open_home
from tests.operations import correct_field, get_outcome, get_payments, home_only, stack_only
from tests.specimens import HANDWRITTEN, MISMATCH, NOTE, PRINTED

FIXTURE_DIRECTORY = Path(__file__).parent / "format_1"
SCANS = {
    "printed.tif": PRINTED,
    "mismatch.jpg": MISMATCH,
    "handwritten.jpg": HANDWRITTEN,
    "note.jpg": NOTE,
}
EXPECTED_COUNTS = {"accept": 3, "review": 2, "reject": 1, "failed": 1}


@pytest.fixture
def format_1_rows(installation):
    """Load format 1 data, and return the item rows keyed by (file name, item number)."""
    stores, directory = installation.stores, str(installation.directory)
    for name, source in SCANS.items():
        installation.write_file(name, source)
    with zipfile.ZipFile(
        FIXTURE_DIRECTORY / ("stack.zip" if installation.stack else "home.zip")
    ) as archive:
        rows = json.loads(archive.read("rows.json").decode().replace("SCANS", directory))
        installation.write_file("day.x937", archive.read("scans/day.x937"))
        for name in archive.namelist():
            store_name, _, key = name.partition("/")
            if store_name in ("models", "results"):
                getattr(stores, store_name).write(key, archive.read(name))
    for key, row in rows.items():
        stores.rows.compare_and_swap(key, row, 0)
    if not installation.stack:
        stores.rows.compare_and_swap("ledger#format", None, 1)
        open_home.cache_clear()
    results = [
        (json.loads(row["result"]), row) for key, row in rows.items() if key.startswith("item#")
    ]
    return {
        (Path(result["source"]["name"]).name, result["source"]["item"]): row | result
        for result, row in results
    }


def get_status_counts(installation):
    (status,) = installation.run("status")
    return {name: status[name] for name in EXPECTED_COUNTS}


def test_migrated_items_are_counted_searchable_and_exported_once(installation, format_1_rows):
    assert get_status_counts(installation) == EXPECTED_COUNTS
    assert installation.run("status")[0]["unfinished"] == [{"name": "long.x937", "items": 400}]
    for old_row in format_1_rows.values():
        stored_json = installation.stores.results.read(get_result_key(old_row["id"])).data
        result = installation.stores.items.get(old_row["id"]).result
        assert tellerline.Result.model_validate_json(stored_json).decision == result.decision
        expected = tellerline.Result.model_validate_json(old_row["result"])
        assert (result.check, result.review, result.lists) == (
            expected.check,
            expected.review,
            expected.lists,
        )
    (corrected,) = installation.run("find", "--amount", "250")
    assert "signature_differs" in [reason["code"] for reason in corrected["overridden"]]
    payments = get_payments(installation.export("--only", "accept"))
    assert sorted(payments) == [("accept", ""), ("accept", "2318.40"), ("accept", "250.00")]
    assert installation.export("--only", "accept") == []


def test_migration_preserves_holds_reviews_presentments_and_references(installation, format_1_rows):
    for name, expected in (
        ("handwritten.jpg", "review"),
        ("mismatch.jpg", "accept"),
        ("printed.tif", "accept"),
    ):
        (result,) = installation.process(installation.directory / name)
        assert (result["id"], result["repeat"]) == (format_1_rows[name, 1]["id"], True)
        assert result["decision"] == expected
        assert ("issued_void" in get_outcome(result)[1]) == (name == "handwritten.jpg")
    assert result["fraud"]["references"] == 1
    (rescan,) = installation.process(
        installation.write_file("rescan.tif", PRINTED.read_bytes() + b"\0")
    )
    assert rescan["fraud"]["signals"][-1]["first_item"] == result["id"]
    resent_path = installation.write_file("resent.x937", installation.directory / "day.x937")
    assert get_outcome(installation.process(resent_path)[0]) == ("review", ["duplicate"])
    corrected = correct_field(
        installation.desk, format_1_rows["mismatch.jpg", 1]["id"], "amount", "251"
    )
    assert corrected.decision == "review"
    installation.run("purge", "--routing", "123456780", "--account", "5501234567")
    assert installation.run("accounts", "list") == []


@home_only
def test_a_failed_item_of_format_1_can_be_replayed(installation, format_1_rows):
    failed_row = format_1_rows["note.jpg", 1]
    modified_ns = int(json.loads(failed_row["item"])["upload"]["version"].split()[1])
    os.utime(installation.directory / "note.jpg", ns=(modified_ns, modified_ns))
    (result,) = installation.run("replay")
    assert (result["id"], result["decision"]) == (failed_row["id"], "accept")


@stack_only
def test_a_dead_letter_queue_message_of_format_1_can_be_replayed(installation, format_1_rows):
    stack, old_row = installation.stack, format_1_rows["note.jpg", 1]
    installation.run("purge", old_row["id"])
    upload = json.loads(old_row["item"])["upload"] | {"name": "held/note", "location": "held/note"}
    response = stack.s3.put_object(
        Bucket=stack.settings.uploads_bucket, Key="held/note", Body=NOTE.read_bytes()
    )
    stack.s3.put_object(
        Bucket=stack.settings.work_bucket,
        Key=f"dispatch/{upload['run']}.json",
        Body=json.dumps(upload | {"version": response["VersionId"]}),
    )
    body = json.dumps({"run": upload["run"], "part": 1, "draft": None})
    stack.sqs.send_message(QueueUrl=stack.dead_letter_queue, MessageBody=body)
    assert [result["decision"] for result in installation.run("replay")] == ["accept"]


def test_an_interrupted_migration_is_finished_by_the_next_command(
    installation, format_1_rows, monkeypatch
):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(migrations, "_BATCH_SIZE", 3)
        patch.setattr(migrations, "publish_results", raise_interrupt)
        installation.run("status", expected_status=130)
    assert get_status_counts(installation) == EXPECTED_COUNTS


def test_a_row_of_an_unknown_format_is_refused(installation):
    (result,) = installation.process(PRINTED)
    row, revision = installation.stores.rows.read(key := f"item#{result['id']}")
    installation.stores.rows.compare_and_swap(key, row | {"format": "99"}, revision)
    stack_option = ["--stack", installation.stack.name] if installation.stack else []
    path = installation.directory / "day.csv"
    status, _, errors = installation.command("export", path, *stack_option)
    assert (status, "format 99" in errors, path.exists()) == (1, True, False)


@home_only
def test_the_already_paid_option_marks_items_as_exported_without_screening(
    installation, format_1_rows
):
    installation.run("lists", "set", "watchlist", installation.write_file("w.txt", "Pat Example"))
    assert len(installation.export("--already-paid", "--only", "accept")) == 3
    installation.run("lists", "clear", "watchlist")
    installation.run("rescreen")
    assert installation.export("--only", "accept") == []
