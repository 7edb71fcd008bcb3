"""Contract tests that run against both back ends of each storage protocol."""

import os
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from botocore.exceptions import ClientError
from pydantic import BaseModel

from tellerline import storage
from tellerline.domain.errors import ConflictError, UnknownFormatError
from tellerline.ledger.tables import Table
from tellerline.storage import IndexEntry, IndexUpdate
from tellerline.storage.compression import decompress_text
from tellerline.storage.directory import DirectoryStore
from tellerline.storage.local_files import replace_atomically
from tellerline.storage.s3 import S3Store
from tellerline.storage.sqlite import SqliteRowStore


class Claim(BaseModel):
    owner: str


def test_objects_are_read_back_and_listed(objects):
    assert objects.read("a/1") is None
    for key in ("a/2/x", "a/1", "ab/3"):
        objects.write(key, key.encode())
    assert objects.read("a/2/x").data == b"a/2/x"
    assert list(objects.list_keys("a/")) == ["a/1", "a/2/x"]
    assert list(objects.list_keys("c/")) == []


def test_compare_and_swap_of_an_object_requires_its_current_tag(objects):
    objects.compare_and_swap("k", b"first", None)
    first = objects.read("k")
    objects.compare_and_swap("k", b"second", first.tag)
    for stale_tag in (None, first.tag):
        with pytest.raises(ConflictError):
            objects.compare_and_swap("k", b"third", stale_tag)
    assert objects.read("k").data == b"second"


def test_an_object_is_deleted_with_its_earlier_versions(objects):
    for key in ("a/1", "a/1", "a/10"):
        objects.write(key, b"x")
    for _ in range(2):
        objects.delete("a/1")
    assert list(objects.list_keys("a/")) == ["a/10"]
    if isinstance(objects, S3Store):
        listing = boto3.client("s3").list_object_versions(Bucket="files")
        assert [version["Key"] for version in listing["Versions"]] == ["a/10"]
        assert "DeleteMarkers" not in listing


def test_deleting_an_object_removes_the_temporary_file_of_an_interrupted_write(tmp_path):
    store = DirectoryStore(tmp_path)
    (tmp_path / ".tmp/.a.json.x1y2").write_text("private")
    store.delete("results/a.json")
    assert list((tmp_path / ".tmp").iterdir()) == []


def test_compare_and_swap_of_a_row_requires_its_current_revision(rows):
    assert rows.read("k") == (None, 0)
    rows.compare_and_swap("k", {"a": "1"}, 0)
    rows.compare_and_swap("k", {"a": "é", "b": ""}, 1)
    for stale_revision, row in ((0, {"a": "3"}), (1, {"a": "3"}), (1, None)):
        with pytest.raises(ConflictError):
            rows.compare_and_swap("k", row, stale_revision)
    assert rows.read("k") == ({"a": "é", "b": ""}, 2)


def test_a_long_value_is_read_back_unchanged(rows):
    row = {"short": "é", "long": "é⑆ text " * 500}
    rows.compare_and_swap("a#1", row, 0)
    assert rows.read("a#1")[0] == row
    assert rows.read_many(["a#1"]) == dict(rows.scan("a#")) == {"a#1": row}


def test_the_compression_dictionary_never_changes():
    assert decompress_text(bytes.fromhex("78f9275631a1431a3bac05001c550432")) == '{"format":2}'


def test_rows_are_scanned_read_in_batches_and_deleted(rows):
    keys = [f"a#{number:03}" for number in range(120)]
    for key in (*keys, "ab#3"):
        rows.compare_and_swap(key, {"key": key}, 0)
    rows.compare_and_swap(keys[0], None, 1)
    expected = {key: {"key": key} for key in keys[1:]}
    assert dict(rows.scan("a#")) == rows.read_many([*keys, keys[1]]) == expected


def test_indexes_and_counters_are_updated_atomically_with_their_row(rows):
    entries = frozenset(IndexEntry("queue", key) for key in ("b1", "a2", "a1"))
    rows.compare_and_swap("k", {}, 0, IndexUpdate(entries, increments={"day": {"cents": 5}}))
    update = IndexUpdate(
        removed=frozenset([IndexEntry("queue", "a1")]),
        increments={"day": {"cents": -2, "items": 1}},
    )
    with pytest.raises(ConflictError):
        rows.compare_and_swap("k", {}, 0, update)
    assert list(rows.query_index("queue")) == ["a1", "a2", "b1"]
    assert rows.read_counter("day") == {"cents": 5}
    rows.compare_and_swap("k", {}, 1, update)
    assert list(rows.query_index("queue", "a")) == ["a2"]
    assert (rows.read_counter("day"), rows.read_counter("other")) == ({"cents": 3, "items": 1}, {})


@pytest.mark.parametrize("rows", ["dynamodb"], indirect=True)
@pytest.mark.parametrize(
    ("code", "expected_error"),
    [
        ("TransactionConflict", ConflictError),
        ("ThrottlingError", ConflictError),
        ("ValidationError", ClientError),
    ],
)
def test_a_cancelled_transaction_is_a_conflict_only_for_transient_errors(
    rows, code, expected_error
):
    def cancel_transaction(**_):
        response = {"Error": {}, "CancellationReasons": [{"Code": "None"}, {"Code": code}]}
        raise rows._client.exceptions.TransactionCanceledException(response, "TransactWriteItems")

    rows._client.meta.events.register("before-call.*.TransactWriteItems", cancel_transaction)
    with pytest.raises(expected_error):
        rows.compare_and_swap("k", {}, 0, IndexUpdate(increments={"day": {"items": 1}}))


def test_an_update_is_retried_with_backoff_after_a_conflict(rows, monkeypatch):
    table, delays = Table(rows, "claim", Claim), []
    monkeypatch.setattr(storage.time, "sleep", delays.append)

    def claim_after_concurrent_write(old):
        if old is None:
            table.compare_and_swap("k", Claim(owner="other writer"), 0)
        return old or Claim(owner="me")

    assert (table.update("k", claim_after_concurrent_write), len(delays)) == (
        Claim(owner="other writer"),
        1,
    )


def test_concurrent_get_or_create_calls_return_one_value(tmp_path):
    def claim_row(name):
        table = Table(SqliteRowStore(tmp_path / "ledger"), "claim", Claim)
        return table.get_or_create("k", Claim(owner=str(name))).owner

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(claim_row, range(16)))) == 1


def test_a_row_of_an_unknown_format_is_refused(rows):
    rows.compare_and_swap("claim#k", {"format": "99", "owner": "me"}, 0)
    with pytest.raises(UnknownFormatError, match="format 99"):
        Table(rows, "claim", Claim).read("k")


def test_replace_atomically_follows_a_symlink_and_does_not_replace_a_fifo(tmp_path):
    (link := tmp_path / "link").symlink_to("target")
    with replace_atomically(link) as path:
        path.write_text("rows")
    assert (link.is_symlink(), (tmp_path / "target").read_text()) == (True, "rows")
    os.mkfifo(pipe := tmp_path / "pipe")
    with replace_atomically(pipe) as path:
        assert path == pipe
    assert pipe.is_fifo()
