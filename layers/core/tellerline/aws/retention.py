"""The daily Lambda handler that prevents the expiry of data that unfinished items still need."""

import json
import os
from datetime import UTC, datetime, timedelta

from aws_lambda_powertools.utilities.typing import LambdaContext

from tellerline.aws.dead_letters import get_state_run_id, move_message, receive_dead_letters
from tellerline.aws.dispatch import parse_uploads
from tellerline.aws.failures import redact_errors
from tellerline.aws.stack import get_function_context
from tellerline.aws.uploads import UploadStore
from tellerline.aws.workspace import Json, Workspace
from tellerline.domain.settings import Settings
from tellerline.operations.replay import plan_replays
from tellerline.operations.retention import renew_waiting_images

_MARGIN_DAYS = 3
"""Images are rewritten this many days before they expire, in case two daily runs fail."""


def _renew_dead_letters(settings: Settings) -> None:
    """Send each dead letter again, which restarts SQS's retention period, and retain its upload."""
    workspace, uploads = Workspace(settings), UploadStore(settings)
    for message in receive_dead_letters(settings):
        body = json.loads(message["Body"])
        if (run_id := get_state_run_id(body)) and workspace.has_upload(run_id):
            workspace.save_upload(upload := workspace.read_upload(run_id))
            uploads.retain(upload)
        for upload, _ in parse_uploads(body, settings.country):
            uploads.retain(upload)
        move_message(message, settings.dead_letter_queue, settings)


def handle_retention(event: Json, _: LambdaContext) -> None:
    with redact_errors("retention"):
        settings = Settings.from_environment()
        stores = get_function_context(settings).stores
        age = timedelta(days=int(os.environ["IMAGE_DAYS"]) - _MARGIN_DAYS)
        renew_waiting_images(stores, received_before=datetime.now(UTC) - age)
        for replay in plan_replays(stores):
            UploadStore(settings).retain(replay.upload)
        _renew_dead_letters(settings)
