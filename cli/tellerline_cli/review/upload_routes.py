"""The desk's route for the files that are dropped on the page."""

from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import APIRouter, HTTPException, UploadFile

from tellerline.domain.file_names import get_scan_sort_key
from tellerline.domain.options import Options
from tellerline.domain.result import Result
from tellerline.images.documents import Document
from tellerline.ledger.image_archive import encode_jpeg, save_images
from tellerline.ledger.items import Upload
from tellerline.pipeline.submissions import Submission, sanitize_file_name
from tellerline.pipeline.trays import pack_trays, starts_with_ticket
from tellerline_cli.review.rows import Json, build_row
from tellerline_cli.review.sessions import DeskSession, Session
from tellerline_cli.submissions import create_processor

router = APIRouter()
_ORIGIN = "desk"


def _archive_non_check_pages(session: DeskSession, data: bytes, results: list[Result]) -> None:
    """Archive the image of each note and unrecognised page. The pipeline archives only checks."""
    document = Document(data)
    for result in results:
        if result.processed and result.kind in ("note", "unknown") and not result.source.record:
            image = encode_jpeg(document.decode_page(result.source.item))
            save_images(session.stores.results, result.id, {"front": image})


def _get_options(session: DeskSession) -> Options:
    # Parse the options again, so that the default `as_of` is today even if the desk has run for
    # days.
    return Options.parse(session.config.upload_options.model_dump(exclude_unset=True))


def _process_upload(session: DeskSession, upload: Upload) -> list[Json]:
    config, data = session.config, upload.path.read_bytes()
    submission = Submission(data, upload.name, upload.options, _ORIGIN)
    results = create_processor(config.context, config.stack_name).process(submission)
    _archive_non_check_pages(session, data, results)
    records = session.stores.items.get_many(result.id for result in results)
    return list(map(build_row, records))


def _save_file(file: UploadFile, directory: Path) -> Path:
    directory.mkdir()
    path = directory / sanitize_file_name(file.filename)
    path.write_bytes(file.file.read())
    return path


@router.post("/uploads")
def receive_upload(session: Session, files: list[UploadFile], has_next: bool = False) -> list[Json]:
    """Process `files`, and return a row for each item.

    `has_next` means that more files of the same selection follow in later requests. A deposit
    ticket is then refused, since it must be in the same request as its checks.
    """
    options, context = _get_options(session), session.config.context
    with TemporaryDirectory() as directory:
        paths = [_save_file(file, Path(directory, str(index))) for index, file in enumerate(files)]
        paths.sort(key=lambda path: get_scan_sort_key(path.name))
        if has_next and starts_with_ticket(paths[0], options, context):
            message = "Send a deposit ticket together with the files that follow it."
            raise HTTPException(HTTPStatus.PRECONDITION_REQUIRED, message)
        uploads = pack_trays(paths, options, context)
        return [row for upload in uploads for row in _process_upload(session, upload)]
