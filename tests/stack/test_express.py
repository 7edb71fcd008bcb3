"""The Express workflow, and the fallback to the Standard one."""

import json
import queue
import threading
import time
from types import SimpleNamespace

import pytest
from botocore.exceptions import ReadTimeoutError

from tellerline.aws import dispatch, express
from tellerline.aws.clients import get_client, get_express_client
from tellerline.aws.runs import RunTable
from tellerline.aws.submit import wait_for_results
from tellerline_training.synthetic.letters import CashLetterItem
from tests.specimens import NOTE, build_cash_letter
from tests.stack.faults import count_messages, upload_and_wait

LETTER = build_cash_letter(*(CashLetterItem(cents, on_us=f"7/{cents}") for cents in (1, 2)))


def count_executions(stack):
    """Return the number of Express executions and of Standard ones."""
    return len(stack.list_executions("ExpressStateMachine")), len(stack.list_executions())


def assert_recorded_once(stack, run_id):
    """Assert that LETTER has one result and one event for each item, and a reconciled summary."""
    *updates, last_update = wait_for_results(run_id, stack.context)
    results = [result for progress in updates for result in progress.results]
    assert results == stack.list_results()
    assert [(result.processed, result.repeat) for result in results] == [(True, False)] * 2
    event_types = [event["detail-type"] for event in stack.receive_events()]
    assert event_types.count("Item decided") == 2
    assert last_update.summary.reconciled and not list(stack.stores.summaries.list_unfinished())


def test_a_small_upload_starts_no_standard_execution_and_leaves_the_work_bucket_empty(stack):
    run_id = upload_and_wait(stack, "incoming/a", LETTER)
    assert count_executions(stack) == (1, 0)
    assert "Versions" not in stack.s3.list_object_versions(Bucket=stack.settings.work_bucket)
    assert_recorded_once(stack, run_id)


@pytest.mark.parametrize(
    ("module", "limit_name", "expected_counts"),
    [(express, "MAX_EXPRESS_ITEMS", (1, 1)), (dispatch, "_MAX_EXPRESS_BYTES", (0, 1))],
)
def test_an_upload_over_a_limit_goes_to_the_standard_workflow(
    stack, monkeypatch, module, limit_name, expected_counts
):
    monkeypatch.setattr(module, limit_name, 1)
    run_id = upload_and_wait(stack, "incoming/a", LETTER)
    assert count_executions(stack) == expected_counts
    assert_recorded_once(stack, run_id)


def test_a_state_over_the_size_limit_goes_to_the_standard_workflow(stack, monkeypatch):
    serialize_part = express._serialize_part
    monkeypatch.setattr(express, "_serialize_part", lambda part: serialize_part(part) + " " * 2**18)
    run_id = upload_and_wait(stack, "incoming/a", LETTER)
    assert "States.DataLimitExceeded" in stack.functions.log.getvalue()
    assert_recorded_once(stack, run_id)


def test_tasks_that_run_after_their_execution_timed_out_change_no_result(stack):
    arn = stack.deployment.values["ExpressStateMachine"]
    definition = json.loads(stack.states.describe_state_machine(stateMachineArn=arn)["definition"])
    definition = json.dumps(definition | {"TimeoutSeconds": 1})
    stack.states.update_state_machine(stateMachineArn=arn, definition=definition)
    invoke, express_inputs, test_done = stack.functions.invoke, queue.Queue(), threading.Event()

    def block_express_task(name, event):
        if "upload" not in event:
            return invoke(name, event)
        express_inputs.put(event)
        test_done.wait(timeout=300)
        return {}, True

    stack.functions.invoke = block_express_task
    run_id = upload_and_wait(stack, "incoming/a", LETTER)
    assert ("TIMED_OUT" in stack.functions.log.getvalue(), count_executions(stack)) == (
        True,
        (1, 1),
    )
    state = express_inputs.get(timeout=60)
    for name in ("Intake", "ReadCheck", "GenerateAliases", "ScoreFraud", "Record"):
        state, is_error = invoke(f"{name}Function", state)
        assert not is_error and not list(stack.stores.summaries.list_unfinished())
    assert_recorded_once(stack, run_id)
    test_done.set()


def test_a_lost_express_response_duplicates_no_result_or_event(stack):
    def raise_timeout(**_):
        raise ReadTimeoutError(endpoint_url="")

    get_express_client().meta.events.register("after-call", raise_timeout)
    run_id = upload_and_wait(stack, "incoming/a", LETTER)
    assert count_executions(stack) == (1, 1)
    assert_recorded_once(stack, run_id)


def test_an_event_whose_dispatch_was_killed_goes_to_the_standard_workflow(stack, monkeypatch):
    run_id = stack.put_upload("incoming/a", LETTER)
    assert RunTable(stack.settings).claim(run_id)
    stack.wait_until_idle()
    assert (count_executions(stack), count_messages(stack, stack.upload_queue)) == ((0, 0), 1)
    (claim_row,) = get_client("dynamodb").query(
        TableName=stack.settings.index_table,
        KeyConditionExpression="pk = :pk",
        ExpressionAttributeValues={":pk": {"S": f"run#{run_id}"}},
    )["Items"]
    assert int(claim_row["expires_at"]["N"]) > time.time() + 14 * 86_400
    monkeypatch.setattr(dispatch, "time", SimpleNamespace(time=lambda: time.time() + 360))
    stack.expire_visibility_timeouts()
    stack.wait_until_idle()
    assert (count_executions(stack), count_messages(stack, stack.upload_queue)) == ((0, 1), 0)
    assert_recorded_once(stack, run_id)


def test_an_event_delivered_many_times_starts_one_execution(stack):
    run_id = stack.put_upload("incoming/a", LETTER)
    messages = stack.drain_queue(stack.upload_queue)
    for _ in range(2):
        for message in messages * 2:
            stack.sqs.send_message(QueueUrl=stack.upload_queue, MessageBody=json.dumps(message))
        stack.expire_visibility_timeouts()
        stack.wait_until_idle()
    assert (count_executions(stack), count_messages(stack, stack.upload_queue)) == ((1, 0), 0)
    assert_recorded_once(stack, run_id)


def test_the_events_of_a_batch_are_dispatched_concurrently(stack):
    barrier = threading.Barrier(2, timeout=60)

    def wait_for_other_call(**_):
        barrier.wait()

    get_express_client().meta.events.register("before-call", wait_for_other_call)
    for name in "ab":
        stack.put_upload(f"incoming/{name}", NOTE.read_bytes())
    stack.wait_until_idle()
    assert (count_executions(stack), len(stack.list_results())) == ((2, 0), 2)
