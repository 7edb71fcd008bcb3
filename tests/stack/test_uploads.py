"""The real state machine over the real handlers, on the resources of template.yaml."""

import json
import time
from datetime import UTC, datetime

import pytest

import tellerline
from infra.sandbox.stack import start_sandbox
from tellerline.registry import versions
from tests.specimens import (
    AS_OF,
    EXAMPLES,
    NOTE,
    PRINTED,
    PRIVATE_TEXTS,
    build_notes_model,
    get_reason_codes,
)
from tests.stack.faults import count_messages, fail_aws_calls, upload_and_wait

METADATA = {"as-of": AS_OF}
IDENTITY_FIELDS = {"id", "source"}


def test_each_upload_gives_the_local_result_a_ledger_row_and_an_event(stack):
    paths = sorted(EXAMPLES.iterdir())
    run_ids = [
        stack.put_upload(f"incoming/{path.name}", path.read_bytes(), **METADATA) for path in paths
    ]
    stack.wait_until_idle()
    results, local_results = stack.list_results(), tellerline.process(*paths, as_of=AS_OF)
    assert [r.model_dump(exclude=IDENTITY_FIELDS) for r in results] == [
        r.model_dump(exclude=IDENTITY_FIELDS) for r in local_results
    ]
    events = {event["detail"]["id"]: event["detail"] for event in stack.receive_events()}
    for result in results:
        assert (
            stack.stores.items.get(result.id).status
            == events[result.id]["decision"]
            == result.decision
        )
        assert events[result.id]["result"]["key"] == f"results/{result.id}.json"
    assert stack.list_entered_states(run_ids[0])[-4:] == [
        "ReadCheck",
        "GenerateAliases",
        "ScoreFraud",
        "Record",
    ]
    assert stack.list_entered_states(run_ids[2])[-3:] == [
        "ClassifyNote",
        "AfterClassifyNote",
        "Record",
    ]


def test_execution_history_and_logs_contain_no_check_data_or_file_name(stack):
    upload_and_wait(stack, "incoming/Pat Example 5501234567.tif", PRINTED.read_bytes(), **METADATA)
    fail_aws_calls("dynamodb", "TransactWriteItems", 1, "ValidationException", 400)
    run_id = upload_and_wait(stack, "incoming/Maple Street.tif", PRINTED.read_bytes())
    # AWS keeps no history of an Express execution.
    assert list(stack.list_executions()) == [run_id]
    output = json.dumps(stack.get_history(run_id), default=str) + stack.functions.log.getvalue()
    assert "step done" in output and "ValidationException" in output and '"Accept"' in output
    assert [text for text in PRIVATE_TEXTS if text in output] == []


@pytest.mark.usefixtures("standard_only")
def test_an_event_delivered_twice_starts_one_standard_execution(stack):
    stack.put_upload("incoming/a.jpg", NOTE.read_bytes())
    messages = stack.drain_queue(stack.upload_queue)
    for message in messages * 2:
        stack.sqs.send_message(QueueUrl=stack.upload_queue, MessageBody=json.dumps(message))
        stack.wait_until_idle()
    (result,) = stack.list_results()
    assert (result.decision, result.repeat) == ("accept", False)
    assert (len(stack.list_executions()), len(stack.receive_events())) == (1, 1)
    assert_queues_are_empty(stack)


def assert_queues_are_empty(stack):
    for queue_url in (stack.upload_queue, stack.dead_letter_queue):
        assert count_messages(stack, queue_url) == 0


def test_the_same_bytes_are_a_repeat_under_one_key_and_a_duplicate_under_another(stack):
    for key in ("a.tif", "a.tif", "b.tif"):
        upload_and_wait(stack, f"incoming/{key}", PRINTED.read_bytes(), **METADATA)
    repeat, duplicate = stack.list_results()
    assert (repeat.repeat, repeat.decision, get_reason_codes(duplicate)) == (
        True,
        "accept",
        ["duplicate"],
    )
    assert len(stack.receive_events()) == 2


def test_a_key_that_is_overwritten_before_it_is_read_loses_neither_upload(stack):
    stack.put_upload("incoming/scan", PRINTED.read_bytes())
    upload_and_wait(stack, "incoming/scan", NOTE.read_bytes())
    assert sorted(result.kind for result in stack.list_results()) == ["check", "note"]


def test_a_key_with_spaces_a_plus_sign_and_accents_is_processed(stack):
    key = "incoming/dépôt 1/chèque + reçu 100%25.jpg"
    upload_and_wait(stack, key, NOTE.read_bytes())
    assert [(r.source.name, r.decision) for r in stack.list_results()] == [(key, "accept")]


def test_bad_files_are_rejected_and_directories_and_other_prefixes_ignored(stack):
    for key, data in {
        "incoming/empty": b"",
        "incoming/broken": NOTE.read_bytes()[:3000],
        "incoming/directory/": b"",
        "other/x": b"x",
    }.items():
        stack.put_upload(key, data)
    stack.wait_until_idle()
    assert [(r.source.name, r.decision, get_reason_codes(r)) for r in stack.list_results()] == [
        ("incoming/broken", "reject", ["unreadable_file"]),
        ("incoming/empty", "reject", ["unreadable_file"]),
    ]
    assert_queues_are_empty(stack)


def test_options_come_from_the_object_metadata_and_default_to_the_stack_parameters():
    with start_sandbox(Country="CA") as stack:
        for key, metadata in {
            "a": {},
            "b": {"country": "us", "as_of": "2030-01-01"},
            "c": {"country": "Narnia"},
        }.items():
            run_id = upload_and_wait(stack, f"incoming/{key}", PRINTED.read_bytes(), **metadata)
        default, explicit, invalid = stack.list_results()
        upload_object = stack.s3.get_object(
            Bucket=stack.settings.work_bucket, Key=f"dispatch/{run_id}.json"
        )
        assert json.load(upload_object["Body"])["options"]["as_of"] == str(datetime.now(UTC).date())
    assert (default.check.country, explicit.check.country) == ("CA", "US")
    assert "stale_dated" in get_reason_codes(explicit)
    assert (invalid.decision, get_reason_codes(invalid)) == ("reject", ["bad_request"])
    assert "The known ones are" in invalid.reasons[0].message


@pytest.mark.parametrize(
    "fault_arguments",
    [
        ("dynamodb", "TransactWriteItems", 3, "ThrottlingException", 400),
        ("s3", "GetObject", 3, "InternalError", 500, "incoming/"),
        ("events", "PutEvents", 3, "InternalException", 500),
    ],
)
def test_a_transient_error_is_retried_and_does_not_affect_the_result(
    stack, backoff_delays, fault_arguments
):
    failed_calls = fail_aws_calls(*fault_arguments)
    upload_and_wait(stack, "incoming/a.tif", PRINTED.read_bytes(), **METADATA)
    (result,) = stack.list_results()
    assert (len(failed_calls), len(backoff_delays), stack.list_executions()) == (3, 3, {})
    assert (result.decision, result.repeat, len(stack.receive_events())) == ("accept", False, 1)


@pytest.mark.parametrize(
    ("error_code", "http_status", "attempt_count"),
    [("AccessDenied", 403, 1 + 1), ("SlowDown", 503, 9 + 8)],
)
def test_a_persistent_aws_error_gives_a_failed_result_with_the_error_code(
    stack, error_code, http_status, attempt_count
):
    """`attempt_count` is the sum of the Express workflow's attempts and the Standard one's."""
    failed_calls = fail_aws_calls("s3", "GetObject", 99, error_code, http_status, "incoming/")
    upload_and_wait(stack, "incoming/a.tif", PRINTED.read_bytes())
    (result,) = stack.list_results()
    assert len(failed_calls) == attempt_count
    assert (result.decision, result.source.name) == ("review", "incoming/a.tif")
    assert result.reasons[0].message == f"The step intake failed: {error_code} from GetObject."


def test_a_failed_item_that_is_uploaded_again_keeps_its_id_and_emits_a_decided_event(stack):
    for metadata in (
        {"country": "USA"},
        {"country": "USA"},
        METADATA,
        METADATA,
        {"country": "USA"},
    ):
        upload_and_wait(stack, "incoming/a.tif", PRINTED.read_bytes(), **metadata)
    (result,) = stack.list_results()
    events = [(event["detail-type"], event["detail"]["id"]) for event in stack.receive_events()]
    assert (result.decision, events) == (
        "accept",
        [("Item failed", result.id), ("Item decided", result.id)],
    )


def test_a_standing_list_applies_to_the_next_upload(stack, command, tmp_path):
    (tmp_path / "watch.txt").write_text("Northern Gas Co\n")
    for action, expected in (
        (["set", "watchlist", tmp_path / "watch.txt"], ["watchlist_payee"]),
        (["clear", "watchlist"], []),
    ):
        _, (change,), _ = command("lists", *action, "--stack", stack.name, "--json")
        upload_and_wait(stack, "incoming/a.tif", PRINTED.read_bytes(), **METADATA)
        (result,) = stack.list_results()
        assert (get_reason_codes(result), result.lists.get("watchlist")) == (
            expected,
            change["version"],
        )


def test_a_crashed_function_gives_a_result_with_the_fields_read_so_far(stack):
    def raise_memory_error(event, context):
        raise MemoryError

    stack.functions.handlers["ScoreFraudFunction"] = raise_memory_error
    upload_and_wait(stack, "incoming/a.tif", PRINTED.read_bytes(), **METADATA)
    (result,) = stack.list_results()
    assert (result.decision, result.check.amount.value) == ("review", "2318.40")
    assert result.reasons[0].message == "A step failed: MemoryError."


def test_an_item_that_cannot_be_recorded_goes_to_the_dead_letter_queue(stack):
    fail_aws_calls("dynamodb", "TransactWriteItems", 99, "AccessDeniedException", 400)
    run_id = upload_and_wait(stack, "incoming/a.jpg", NOTE.read_bytes())
    (message,) = stack.drain_queue(stack.dead_letter_queue)
    assert (message["run_id"], message["draft"], stack.list_results()) == (
        run_id,
        f"classify_note/{run_id}/1.json",
        [],
    )


@pytest.mark.usefixtures("standard_only")
def test_only_the_message_that_failed_stays_in_the_queue(stack):
    fail_aws_calls("stepfunctions", "StartExecution", 1, "ThrottlingException", 400)
    for name in "ab":
        stack.put_upload(f"incoming/{name}", NOTE.read_bytes())
    stack.wait_until_idle()
    assert (len(stack.list_results()), count_messages(stack, stack.upload_queue)) == (1, 1)


def test_warm_functions_use_a_promoted_version_and_refuse_a_damaged_version(
    stack, command, tmp_path, monkeypatch
):
    now = [time.time()]
    monkeypatch.setattr(versions, "time", lambda: now[0])

    def upload_note(name):
        now[0] += 59
        upload_and_wait(stack, f"incoming/{name}", NOTE.read_bytes())
        return stack.list_results()[-1]

    assert upload_note("a").models["notes"] == "1"
    build_notes_model(threshold=1.1).save(tmp_path / "strict")
    assert (
        command("models", "publish", tmp_path / "strict", "--promote", "--stack", stack.name)[0]
        == 0
    )
    assert (upload_note("b").models["notes"], stack.list_results()[-1].decision) == ("2", "reject")
    assert command("models", "rollback", "notes", "--stack", stack.name)[0] == 0
    assert upload_note("c").decision == "accept"
    command("models", "publish", tmp_path / "strict", "--promote", "--stack", stack.name)
    stack.stores.models.write("models/notes/3/USD.npz", b"other")
    assert get_reason_codes(upload_note("d")) == ["model_refused"]


def test_process_with_the_stack_option_prints_results_and_creates_no_local_home(
    stack, command, tmp_path, home
):
    (tmp_path / "payees.txt").write_text("Northern Gas Co.\n")
    with stack.deliver_in_background():
        status, results, _ = command(
            "process",
            PRINTED,
            tmp_path / "absent",
            NOTE,
            "--stack",
            stack.name,
            "--payees",
            tmp_path / "payees.txt",
            "--as-of",
            AS_OF,
            "--json",
        )
        stack.functions.handlers["ReadCheckFunction"] = lambda event, context: 1 / 0
        failed_status, (repeat,), _ = command("process", PRINTED, "--stack", stack.name, "--json")
    assert (status, [result["decision"] for result in results]) == (
        1,
        ["accept", "reject", "accept"],
    )
    assert results[0]["check"]["payee"]["listed"] == "Northern Gas Co."
    assert (failed_status, repeat["decision"], repeat["processed"]) == (1, "review", False)
    assert not home.exists()
    assert command("models", "list", "--stack", "absent")[0] == 2
