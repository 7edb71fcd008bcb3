"""The dead-letter queue. A message is either an S3 event or the state of a Standard execution."""

import json
from collections.abc import Iterator

from tellerline.aws.clients import get_client
from tellerline.aws.workspace import Json, Workspace
from tellerline.domain.settings import Settings

_VISIBILITY_TIMEOUT_SECONDS = 900
# SQS allows about 120,000 messages in flight.
_MAX_RECEIVED_MESSAGES = 100_000


def receive_dead_letters(settings: Settings) -> list[Json]:
    """Return all messages in the queue. They are received first, as handling one may add more."""
    messages: list[Json] = []
    while len(messages) < _MAX_RECEIVED_MESSAGES and (
        batch := get_client("sqs")
        .receive_message(
            QueueUrl=settings.dead_letter_queue,
            MaxNumberOfMessages=10,
            VisibilityTimeout=_VISIBILITY_TIMEOUT_SECONDS,
            WaitTimeSeconds=1,
        )
        .get("Messages")
    ):
        messages += batch
    return messages


def get_state_run_id(body: Json) -> str | None:
    """Return the run id in an execution's state, or None if `body` is an S3 event."""
    return body.get("run_id") or body.get("run")  # Stored format 1 has `run`.


def _delete_message(message: Json, settings: Settings) -> None:
    get_client("sqs").delete_message(
        QueueUrl=settings.dead_letter_queue, ReceiptHandle=message["ReceiptHandle"]
    )


def move_message(message: Json, queue_url: str, settings: Settings) -> None:
    """Send a dead letter's body to `queue_url`, and then delete the dead letter."""
    get_client("sqs").send_message(QueueUrl=queue_url, MessageBody=message["Body"])
    _delete_message(message, settings)


def _restart_run(run_id: str, draft_key: str | None, workspace: Workspace) -> str:
    """Replay the items stored at `draft_key`, or all items if it is None. Return the new run id."""
    upload = workspace.read_upload(run_id)
    item_numbers = workspace.read_item_numbers(draft_key) if draft_key else None
    workspace.start_execution(replay := upload.for_replay(item_numbers or upload.item_numbers))
    return replay.run_id


def redrive_dead_letters(settings: Settings) -> Iterator[str]:
    """Restart the work of each dead letter, then delete it. Yield the ids of the new runs."""
    workspace = Workspace(settings)
    for message in receive_dead_letters(settings):
        if (run_id := get_state_run_id(body := json.loads(message["Body"]))) is None:
            move_message(message, settings.upload_queue, settings)
            continue
        if workspace.has_upload(run_id):  # Otherwise the upload has been purged.
            yield _restart_run(run_id, body.get("draft"), workspace)
        _delete_message(message, settings)
