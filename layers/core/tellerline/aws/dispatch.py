"""Dispatch of an upload's S3 event to the Express workflow or to the Standard one.

The event stays in its queue until the Express workflow has recorded the upload or a Standard
execution has started. Both use the same run id, so the ledger treats the second as a retry.
"""

import json
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import unquote_plus

from tellerline.aws.clients import EXPRESS_TIMEOUT_SECONDS, get_client, get_express_client
from tellerline.aws.failures import log_error, logger
from tellerline.aws.runs import ExpressReport, RunTable, get_run_id
from tellerline.aws.workspace import Workspace
from tellerline.domain.errors import TransientError
from tellerline.domain.options import Options
from tellerline.domain.settings import Settings
from tellerline.ledger.items import Upload

# A larger upload is unlikely to have few enough items for the Express workflow.
_MAX_EXPRESS_BYTES = 10_000_000
# A run's claim (see `RunTable.claim`) expires after this time, by which the invocation that made it
# has ended or timed out.
_CLAIM_TIMEOUT_SECONDS = 2 * EXPRESS_TIMEOUT_SECONDS


def parse_uploads(s3_event: dict[str, Any], country: str) -> Iterator[tuple[Upload, int]]:
    """Yield each upload in `s3_event`, with its size in bytes. S3's test event has none."""
    for record in s3_event.get("Records", []):
        s3_object, event_time = record["s3"]["object"], record["eventTime"]
        key, version = unquote_plus(s3_object["key"]), s3_object.get("versionId")
        if key.endswith("/") and not s3_object["size"]:
            continue  # The console creates a directory as an empty object.
        upload = Upload(
            run_id=get_run_id(key, version),
            name=key,
            location=key,
            version=version,
            options=Options.parse({"country": country, "as_of": event_time[:10]}),
            received_at=datetime.fromisoformat(event_time),
        )
        yield upload, s3_object["size"]


def _run_express(upload: Upload, state_machine_arn: str) -> ExpressReport:
    """Run an Express execution. Return an empty report if it skips `upload`, fails or times out."""
    try:
        execution = get_express_client().start_sync_execution(
            stateMachineArn=state_machine_arn,
            name=upload.run_id,
            input=json.dumps({"run_id": upload.run_id, "upload": upload.model_dump_json()}),
        )
    except Exception as error:
        log_error(error, "dispatch")
        return ExpressReport()
    if execution["status"] != "SUCCEEDED":
        fields = {"status": execution["status"], "error": execution.get("error")}
        logger.warning("express execution failed", run=upload.run_id, **fields)
        return ExpressReport()
    return ExpressReport.model_validate_json(execution["output"])


def _try_express(upload: Upload, settings: Settings, state_machine_arn: str) -> bool:
    """Run the Express workflow, unless an earlier delivery of the event has started it.

    Return whether the Express workflow has recorded `upload`, now or earlier.
    """
    run_table = RunTable(settings)
    if run_table.claim(upload.run_id):
        if (report := _run_express(upload, state_machine_arn)).item_ids:
            run_table.mark_finished(upload.run_id, report)
            return True
    elif state := run_table.read(upload.run_id):
        if state.status != "express":
            return state.status == "finished"
        if time.time() - state.updated_at < _CLAIM_TIMEOUT_SECONDS:
            raise TransientError("Another delivery of this event is being processed.")
    run_table.mark_standard(upload.run_id)
    return False


def create_clients() -> None:
    """Create the clients of `dispatch_upload`. boto3 cannot create clients in several threads."""
    get_express_client()
    for service in ("dynamodb", "s3", "stepfunctions"):
        get_client(service)


def dispatch_upload(upload: Upload, size_bytes: int, settings: Settings, express_arn: str) -> None:
    """Process `upload`, or start its Standard execution. Raise if the event must be redelivered."""
    is_recorded = size_bytes <= _MAX_EXPRESS_BYTES and _try_express(upload, settings, express_arn)
    if not is_recorded:
        Workspace(settings).start_execution(upload)
    logger.info("dispatched", run=upload.run_id, workflow="express" if is_recorded else "standard")
