"""Large uploads through the Distributed Map, and the daily commands on a stack."""

import json
import random
from collections import Counter

import pytest
from PIL import Image

from infra.sandbox.fault_injection import inject_faults
from tellerline.aws import express
from tellerline.pipeline import split
from tellerline_training.storage_paths import fetch_input, save_package
from tellerline_training.synthetic.letters import CashLetterItem
from tests.operations import correct_field, open_desk, submit_decision
from tests.specimens import (
    AS_OF,
    MISMATCH,
    NOTE,
    PRINTED,
    build_cash_letter,
    build_notes_model,
    encode_image,
    get_reason_codes,
    load_printed_check,
)
from tests.stack.faults import fail_aws_calls, upload_and_wait

METADATA = {"as-of": AS_OF}
VALID_ITEM = CashLetterItem(231840, PRINTED.read_bytes())


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(split, "ITEMS_PER_PART", 2)
    monkeypatch.setattr(express, "MAX_EXPRESS_ITEMS", 2)


def read_summary(stack):
    (key,) = stack.stores.results.list_keys("summaries/")
    return json.loads(stack.stores.results.read(key).data)


def read_status(stack, command):
    return command("status", "--stack", stack.name, "--json")[1][0]


def test_each_item_is_recorded_once_despite_throttling_timeouts_and_duplicate_events(
    stack, command
):
    items = [
        VALID_ITEM,
        *(CashLetterItem(cents, b"no image", on_us=f"7/{cents}") for cents in range(1, 9)),
        VALID_ITEM,
    ]
    fault_counts = inject_faults(stack, random.Random(1), probability=0.15)
    stack.put_upload("incoming/day.x937", build_cash_letter(*items), **METADATA)
    for message in stack.drain_queue(stack.upload_queue) * 2:
        stack.sqs.send_message(QueueUrl=stack.upload_queue, MessageBody=json.dumps(message))
    stack.wait_until_idle()
    results = stack.list_results()
    assert fault_counts.keys() == {"throttled", "timed out"}
    assert [(r.source.item, r.processed, r.repeat) for r in results] == [
        (number, True, False) for number in range(1, 11)
    ]
    assert sorted([get_reason_codes(results[0]), get_reason_codes(results[-1])]) == [
        [],
        ["duplicate"],
    ]
    event_counts = Counter(event["detail"]["id"] for event in stack.receive_events())
    assert [event_counts[result.id] for result in results] == [1] * 10
    summary = read_summary(stack)
    assert (summary["reconciled"], summary["expected"]) == (
        True,
        {"items": 10, "amount": "4637.16"},
    )
    status = read_status(stack, command)
    assert (status["accept"], status["review"], status["unfinished"]) == (1, 9, [])


def test_a_crashed_part_does_not_affect_the_others_and_is_replayed(stack, command):
    original_handler = stack.functions.get_handler("ReadCheckFunction")

    def fail_first_part(event, context):
        if event.get("part") == 1:
            raise MemoryError
        return original_handler(event, context)

    stack.functions.handlers["ReadCheckFunction"] = fail_first_part
    pages = encode_image(
        load_printed_check(), "TIFF", save_all=True, append_images=[Image.open(NOTE)] * 2
    )
    upload_and_wait(stack, "incoming/a.tif", pages, **METADATA)
    assert [result.processed for result in stack.list_results()] == [False, False, True]
    assert read_status(stack, command)["failed"] == 2
    stack.functions.handlers["ReadCheckFunction"] = original_handler
    assert command("replay", "--stack", stack.name)[0] == 0
    assert [result.decision for result in stack.list_results()] == ["accept"] * 3
    assert read_summary(stack)["outcomes"] == {"accept": {"items": 3, "amount": "0.00"}}


def test_a_dead_letter_leaves_its_upload_unfinished_until_it_is_replayed(stack, command):
    fail_aws_calls("events", "PutEvents", 1, "AccessDeniedException", 400)
    upload_and_wait(
        stack, "incoming/a", build_cash_letter(*(CashLetterItem(cents) for cents in range(1, 5)))
    )
    status = read_status(stack, command)
    assert (status["dead_letters"], len(status["unfinished"])) == (1, 1)
    assert not read_summary(stack)["reconciled"]
    assert command("replay", "--stack", stack.name)[0] == 0
    status = read_status(stack, command)
    assert (status["dead_letters"], status["unfinished"], status["review"]) == (0, [], 4)
    event_counts = Counter(
        e["detail"]["id"] for e in stack.receive_events() if e["detail-type"] == "Item decided"
    )
    assert list(event_counts.values()) == [1] * 4


def test_a_reviewers_decision_emits_an_event(stack):
    upload_and_wait(stack, "incoming/a.jpg", MISMATCH.read_bytes(), **METADATA)
    desk, (result,) = open_desk(stack.context), stack.list_results()
    correct_field(desk, result.id, "amount", "250")
    submit_decision(desk, result.id, accept=True)
    events = [
        (event["detail-type"], event["detail"]["decision"]) for event in stack.receive_events()
    ]
    assert events == [("Item decided", "review"), ("Item reviewed", "accept")]
    assert stack.list_results()[0].check.amount.value == "250.00"


def test_a_purge_deletes_every_version_in_every_bucket(stack, command):
    for _ in range(2):
        upload_and_wait(stack, "incoming/a.tif", PRINTED.read_bytes(), **METADATA)
    assert command("purge", stack.list_results()[0].id, "--stack", stack.name)[0] == 0
    settings = stack.settings
    for bucket in (settings.uploads_bucket, settings.work_bucket, settings.results_bucket):
        assert stack.s3.list_object_versions(Bucket=bucket).get("Versions", []) == []
    item_rows_json = json.dumps(list(stack.stores.rows.scan("item#")))
    assert item_rows_json == "[]"
    assert {key.partition("#")[0] for key, _ in stack.stores.rows.scan("")} == {"purged", "ledger"}


def test_training_jobs_read_from_and_write_to_s3(stack, command, tmp_path):
    stack.s3.create_bucket(Bucket="training")
    stack.s3.put_object(Bucket="training", Key="keyed/names.txt", Body=b"Acme Supply Co\n" * 3)
    assert (
        command("train", "names", "s3://training/keyed/names.txt", "--out", "s3://training/out")[0]
        == 0
    )
    save_package(build_notes_model(), "s3://training/notes-out")
    status, output, _ = command("models", "publish", fetch_input("s3://training/out/", tmp_path))
    assert (status, output) == (0, "names version 2 is published.\n")
    assert command("train", "names", "s3://training/absent")[0] == 2
