"""Submission of local files to a deployed stack, and waiting for its results."""

import json
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tellerline.aws.clients import get_client
from tellerline.aws.runs import ExpressReport, RunTable, get_run_id
from tellerline.aws.uploads import INCOMING_PREFIX
from tellerline.aws.workspace import Workspace
from tellerline.domain.errors import TellerlineError
from tellerline.domain.failures import describe_error
from tellerline.domain.options import Options
from tellerline.domain.settings import Settings
from tellerline.images.documents import check_file_size
from tellerline.ledger.items import Item, Upload, replace_invalid_unicode
from tellerline.operations.deposits import refresh_results
from tellerline.pipeline.batches import ResultBatch
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.trays import pack_trays
from tellerline.pipeline.uploads import fetch_local_range
from tellerline.rules.decision import decide_item
from tellerline.x9.entries import MAX_LETTER_BYTES

_MAX_PENDING_UPLOADS = 20
# The timeout for an execution to start. A running execution is awaited indefinitely.
_EXECUTION_START_TIMEOUT_SECONDS = 900


def _put_upload(upload: Upload, settings: Settings) -> str:
    """Upload a local file, and return the id of the run that it will start."""
    check_file_size(fetch_local_range(upload, 0, 0)[1], MAX_LETTER_BYTES)
    key = INCOMING_PREFIX + replace_invalid_unicode(upload.name)
    metadata = upload.options.to_metadata() | {"origin": upload.origin}
    with upload.path.open("rb") as file:
        response = get_client("s3").put_object(
            Bucket=settings.uploads_bucket, Key=key, Body=file, Metadata=metadata
        )
    return get_run_id(key, response["VersionId"])


def _describe_execution(run_id: str, settings: Settings) -> dict[str, Any] | None:
    """Return the run's Standard execution, or None if it has none."""
    client = get_client("stepfunctions")
    arn = f"{settings.state_machine.replace(':stateMachine:', ':execution:')}:{run_id}"
    try:
        return dict(client.describe_execution(executionArn=arn))
    except client.exceptions.ExecutionDoesNotExist:
        return None


def _wait_for_output(run_id: str, settings: Settings) -> ExpressReport | dict[str, Any]:
    """Return the report of the run's Express execution, or the output of its Standard one."""
    deadline, delay_seconds = time.monotonic() + _EXECUTION_START_TIMEOUT_SECONDS, 0.1
    while True:
        if (state := RunTable(settings).read(run_id)) and state.status == "finished":
            return state
        if execution := _describe_execution(run_id, settings):
            if (status := execution["status"]) == "SUCCEEDED":
                return dict(json.loads(execution["output"]))
        else:
            status = "waiting" if time.monotonic() < deadline else "not started"
        if status not in ("waiting", "RUNNING"):
            raise TellerlineError(
                f"Execution {run_id} is {status}: see `tellerline status` and `replay`."
            )
        time.sleep(delay_seconds)
        delay_seconds = min(delay_seconds * 1.5, 2)


def _load_summary(summary_id: str | None, context: PipelineContext) -> Iterator[ResultBatch]:
    if summary_id and (summary := context.stores.summaries.read(summary_id)):
        yield ResultBatch([], 0, summary)


def wait_for_results(run_id: str, context: PipelineContext) -> Iterator[ResultBatch]:
    """Wait until the run ends, and yield its results and its summary."""
    output, is_incomplete = _wait_for_output(run_id, context.settings), False
    if isinstance(output, ExpressReport):
        records = context.stores.items.get_many(output.item_ids)
        yield ResultBatch([record.get_result_for_run(run_id) for record in records], 1)
        yield from _load_summary(output.summary_id, context)
        return
    part_count = output.get("part_count", 1)
    for results in Workspace(context.settings).load_results(run_id, part_count):
        is_incomplete |= results is None
        yield ResultBatch(refresh_results(results or [], context.stores), 1 / part_count)
    yield from _load_summary(output.get("summary"), context)
    if is_incomplete or "unrecorded" in output:
        raise TellerlineError(
            "Some of the upload's items are not recorded: run `tellerline replay`."
        )


def _build_failure_batch(upload: Upload, error: TellerlineError) -> ResultBatch:
    failed_item = Item.from_upload(upload).with_failure(describe_error(error, "upload"))
    return ResultBatch([decide_item(failed_item.result)], 0)


def submit_files(
    files: list[Path], options: Options, context: PipelineContext
) -> Iterator[ResultBatch]:
    """Yield each file's results in order. An upload that fails gives one result with the cause."""
    pending_uploads: deque[tuple[Upload, str | TellerlineError]] = deque()

    def wait_for_oldest_upload() -> Iterator[ResultBatch]:
        upload, run_id_or_error = pending_uploads.popleft()
        try:
            if isinstance(run_id_or_error, TellerlineError):
                raise run_id_or_error
            yield from wait_for_results(run_id_or_error, context)
        except TellerlineError as error:
            yield _build_failure_batch(upload, error)

    for upload in pack_trays(files, options, context):
        try:
            pending_uploads.append((upload, _put_upload(upload, context.settings)))
        except TellerlineError as error:
            pending_uploads.append((upload, error))
        if len(pending_uploads) > _MAX_PENDING_UPLOADS:
            yield from wait_for_oldest_upload()
    while pending_uploads:
        yield from wait_for_oldest_upload()
