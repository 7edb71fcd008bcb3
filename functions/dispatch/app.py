"""Dispatches a batch of S3 events concurrently.

It reads no upload, so bad files cannot crash it.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor

from aws_lambda_powertools.utilities.typing import LambdaContext

from tellerline.aws.dispatch import create_clients, dispatch_upload, parse_uploads
from tellerline.aws.failures import redact_errors
from tellerline.aws.workspace import Json
from tellerline.domain.settings import Settings

SETTINGS = Settings.from_environment()
EXPRESS_ARN = os.environ["TELLERLINE_EXPRESS_STATE_MACHINE"]
create_clients()


def dispatch_message(body: str) -> None:
    with redact_errors("dispatch"):
        for upload, size in parse_uploads(json.loads(body), SETTINGS.country):
            dispatch_upload(upload, size, SETTINGS, EXPRESS_ARN)


def handler(event: Json, _: LambdaContext) -> Json:
    """Return the messages that SQS must deliver again."""
    with ThreadPoolExecutor(len(event["Records"])) as pool:
        futures = {
            message["messageId"]: pool.submit(dispatch_message, message["body"])
            for message in event["Records"]
        }
    failed_ids = (message_id for message_id, future in futures.items() if future.exception())
    return {"batchItemFailures": [{"itemIdentifier": message_id} for message_id in failed_ids]}
