"""The parts of `status` and `purge` that concern a stack's queues and buckets."""

from tellerline.aws.clients import get_client
from tellerline.aws.runs import RunTable
from tellerline.aws.uploads import get_retained_key
from tellerline.aws.workspace import Workspace
from tellerline.domain.settings import Settings
from tellerline.ledger.records import ItemRecord
from tellerline.storage.s3 import S3Store

_MESSAGE_COUNT_ATTRIBUTES = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]


def _count_messages(queue_url: str) -> int:
    response = get_client("sqs").get_queue_attributes(
        QueueUrl=queue_url, AttributeNames=_MESSAGE_COUNT_ATTRIBUTES
    )
    return sum(map(int, response["Attributes"].values()))


def count_backlog(settings: Settings) -> dict[str, int]:
    """Return the numbers of queued uploads, running Standard executions and dead letters."""
    paginator = get_client("stepfunctions").get_paginator("list_executions")
    pages = paginator.paginate(stateMachineArn=settings.state_machine, statusFilter="RUNNING")
    return {
        "uploads_waiting": _count_messages(settings.upload_queue),
        "uploads_running": sum(len(page["executions"]) for page in pages),
        "dead_letters": _count_messages(settings.dead_letter_queue),
    }


def delete_item_copies(settings: Settings, record: ItemRecord, is_last_item: bool) -> None:
    """Delete the item from the work bucket. If `is_last_item`, also delete its uploaded file."""
    workspace, uploads = Workspace(settings), S3Store(get_client("s3"), settings.uploads_bucket)
    work_objects, key = S3Store(get_client("s3"), settings.work_bucket), record.item.upload.location
    for run_id, version in record.runs:
        RunTable(settings).delete_report(run_id)
        if is_last_item:
            uploads.delete(key, version)
            work_objects.delete(get_retained_key(key, version))
            workspace.delete_run(run_id)
        else:
            workspace.delete_item(run_id, record.result.id)
