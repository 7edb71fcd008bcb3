"""Processing of an upload that arrives as bytes rather than as a file."""

import hashlib
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tellerline.domain.options import Options
from tellerline.domain.result import Result
from tellerline.ledger.indexes import get_upload_index
from tellerline.ledger.items import Item, Upload, get_file_version, replace_invalid_unicode
from tellerline.ledger.records import ItemRecord, get_status
from tellerline.operations.retention import SPOOL_DIRECTORY, expire_images
from tellerline.pipeline.batches import process_uploads
from tellerline.pipeline.context import PipelineContext
from tellerline.storage.local_files import create_temporary_file

_MAX_NAME_LENGTH = 100


def sanitize_file_name(name: str | None) -> str:
    """Return the last component of a client's file `name`, without control characters."""
    base_name = re.split(r"[/\\]", replace_invalid_unicode(name or ""))[-1]
    return re.sub(r"[\x00-\x1f\x7f]", "_", base_name)[-_MAX_NAME_LENGTH:].strip(".") or "upload"


@dataclass(frozen=True)
class Submission:
    """An upload that is passed as bytes, with its file name and options."""

    data: bytes
    name: str
    options: Options
    origin: str = field(default_factory=lambda: uuid.uuid4().hex)
    """The equivalent of a file's path. An equal `name`, `data` and `origin` make a repeat."""

    def to_upload(self, version: str, spool_path: str = "") -> Upload:
        return Upload(
            run_id=uuid.uuid4().hex,
            name=f"{self.origin}/{self.name}",
            location=self.name,
            spool_path=spool_path,
            origin=self.origin,
            version=version,
            options=self.options,
        )


def _spool_submission(submission: Submission, directory: Path) -> Upload:
    """Write `submission` to a temporary file in `directory`, and return its upload."""
    directory.mkdir(mode=0o700, exist_ok=True)
    path = create_temporary_file(directory / "upload")
    path.write_bytes(submission.data)
    return submission.to_upload(get_file_version(path), str(path))


def process_sources(
    sources: Sequence[Path | Submission],
    options: Options,
    context: PipelineContext,
    max_workers: int = 1,
) -> list[Result]:
    """Process `sources` as one local run. Temporary files are kept only if an item failed."""
    home, stores = context.settings.home.expanduser().absolute(), context.stores
    expire_images(home, stores, stores.lists.load_policy(options.policy))
    uploads, results = list[Upload](), list[Result]()
    try:
        for source in sources:
            uploads.append(
                Upload.from_path(source, options)
                if isinstance(source, Path)
                else _spool_submission(source, home / SPOOL_DIRECTORY)
            )
        for progress in process_uploads(uploads, context, max_workers):
            results += progress.results
    finally:
        needs_replay = any(get_status(result) == "failed" for result in results)
        for upload in uploads:
            if upload.spool_path and not needs_replay:
                upload.path.unlink()
    return results


@dataclass(frozen=True)
class SubmissionProcessor:
    """Processes submissions in a home."""

    context: PipelineContext

    def _get_upload_name(self, submission: Submission) -> str:
        return submission.to_upload("").name

    def _load_finished_records(self, submission: Submission) -> list[ItemRecord]:
        """Return the records of `submission`, or an empty list if it is not fully recorded yet."""
        upload = submission.to_upload("").model_copy(
            update={"name": self._get_upload_name(submission)}
        )
        upload_id = Item.from_upload(upload, hashlib.sha256(submission.data).hexdigest()).upload_id
        stores = self.context.stores
        if stores.summaries.is_unfinished(upload_id):
            return []
        records = list(stores.items.query(get_upload_index(upload_id)))
        # A run may have marked the upload as unfinished since the first check above.
        if not records or stores.summaries.is_unfinished(upload_id):
            return []
        # A concurrent run may have recorded the items but not yet settled or published them.
        is_pending = any(r.needs_publishing or r.decisions[-1].is_provisional for r in records)
        return [] if is_pending else records

    def load_results(self, submission: Submission) -> list[Result]:
        """Return the results of an earlier run over `submission`, if none of its items failed."""
        records = self._load_finished_records(submission)
        is_decided = all(record.status != "failed" for record in records)
        return [record.result for record in records] if is_decided else []

    def process(self, submission: Submission) -> list[Result]:
        return process_sources([submission], submission.options, self.context)
