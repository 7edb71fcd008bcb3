"""The daily Lambda function that keeps the data of unfinished items from expiring."""

from datetime import timedelta

from tellerline.aws import retention, uploads
from tests.specimens import AS_OF, MISMATCH, NOTE, PRINTED
from tests.stack.faults import (
    count_messages,
    delete_uploads,
    fail_aws_calls,
    run_retention,
    upload_and_wait,
)


def count_versions(stack, bucket, prefix):
    return len(stack.s3.list_object_versions(Bucket=bucket, Prefix=prefix).get("Versions", []))


def test_only_the_old_images_of_items_in_review_are_renewed(stack, monkeypatch):
    for path in (MISMATCH, PRINTED):
        upload_and_wait(stack, f"incoming/{path.name}", path.read_bytes(), **{"as-of": AS_OF})
    for margin_days, expected_count in ((3, 1), (90, 2)):
        monkeypatch.setattr(retention, "_MARGIN_DAYS", margin_days)
        run_retention(stack)
        assert {
            result.decision: count_versions(
                stack, stack.settings.results_bucket, f"images/{result.id}"
            )
            for result in stack.list_results()
        } == {"accept": 1, "review": expected_count}


def test_a_failed_item_is_replayed_after_its_upload_expires(stack, command, monkeypatch):
    work_bucket = stack.settings.work_bucket
    stack.functions.handlers["ClassifyNoteFunction"] = lambda event, context: 1 / 0
    upload_and_wait(stack, "incoming/a", NOTE.read_bytes(), reference="r-1")
    for _ in range(2):
        run_retention(stack)
    assert count_versions(stack, work_bucket, "retained/") == 1
    delete_uploads(stack)
    monkeypatch.setattr(uploads, "_RENEWAL_AGE", timedelta(days=-1))
    run_retention(stack)
    assert count_versions(stack, work_bucket, "retained/") == 2
    del stack.functions.handlers["ClassifyNoteFunction"]
    _, (result,), _ = command("replay", "--stack", stack.name, "--json")
    assert (result["decision"], result["reference"]) == ("accept", "r-1")
    assert command("purge", result["id"], "--stack", stack.name)[0] == 0
    assert count_versions(stack, work_bucket, "") == 0


def test_a_dead_letter_is_renewed_with_its_upload(stack, command):
    fail_aws_calls("dynamodb", "TransactWriteItems", 2, "AccessDeniedException", 400)
    upload_and_wait(stack, "incoming/a", NOTE.read_bytes())
    request = {"QueueUrl": stack.dead_letter_queue, "VisibilityTimeout": 0}
    (original,) = stack.sqs.receive_message(**request)["Messages"]
    run_retention(stack)
    (renewed,) = stack.sqs.receive_message(**request)["Messages"]
    assert renewed["MessageId"] != original["MessageId"]
    assert count_versions(stack, stack.settings.work_bucket, "dispatch/") == 2
    delete_uploads(stack)
    _, (result,), _ = command("replay", "--stack", stack.name, "--json")
    assert (result["decision"], count_messages(stack, stack.dead_letter_queue)) == ("accept", 0)
