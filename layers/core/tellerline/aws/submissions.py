"""Processing of an in-memory upload, such as an HTTP request's, on a stack."""

import time
from dataclasses import dataclass

from tellerline.aws.clients import get_client
from tellerline.aws.runs import get_run_id
from tellerline.aws.uploads import INCOMING_PREFIX
from tellerline.domain.errors import TransientError
from tellerline.domain.result import Result
from tellerline.pipeline.submissions import Submission, SubmissionProcessor

_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.1, 1.0


@dataclass(frozen=True)
class StackProcessor(SubmissionProcessor):
    """Writes each submission to the uploads bucket, and polls the ledger for its records."""

    timeout_seconds: float = 900

    def _get_upload_name(self, submission: Submission) -> str:
        return INCOMING_PREFIX + super()._get_upload_name(submission)

    def process(self, submission: Submission) -> list[Result]:
        key = self._get_upload_name(submission)
        response = get_client("s3").put_object(
            Bucket=self.context.settings.uploads_bucket,
            Key=key,
            Body=submission.data,
            Metadata=submission.options.to_metadata(),
        )
        run_id, delay_seconds = get_run_id(key, response["VersionId"]), _MIN_POLL_SECONDS
        deadline = time.monotonic() + self.timeout_seconds
        while time.monotonic() < deadline:
            time.sleep(delay_seconds)
            delay_seconds = min(delay_seconds * 1.2, _MAX_POLL_SECONDS)
            records = self._load_finished_records(submission)
            if any(run_id in dict(record.runs) for record in records):
                return [record.get_result_for_run(run_id) for record in records]
        raise TransientError("The stack has the upload, but has not decided on it yet.")
