"""Conversion of a request's form to a submission, deduplicated by its idempotency key."""

import hashlib
import io
import uuid
import zipfile
from dataclasses import dataclass

from tellerline.domain.errors import UnreadableFileError, UsageError
from tellerline.domain.hashing import hash_values
from tellerline.domain.options import Options
from tellerline.domain.result import Result
from tellerline.images.documents import Document
from tellerline.ledger.idempotency import claim_idempotency_key
from tellerline.pipeline.submissions import Submission, SubmissionProcessor


class KeyReusedError(UsageError):
    """An idempotency key was already used for a different request."""


def _pack_sides(sides: dict[str, bytes]) -> bytes:
    """Return a ZIP file of one page for each side. The same `sides` give the same bytes."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, image in sides.items():
            try:
                page_count = Document(image).page_count
            except UnreadableFileError as error:
                raise UsageError(f"Bad {name}. {error}") from None
            if page_count != 1:
                raise UsageError(
                    f"Bad {name}. It has {page_count} pages, but a side must have exactly one."
                )
            archive.writestr(zipfile.ZipInfo(name), image)
    return data.getvalue()


@dataclass(frozen=True)
class ItemRequest:
    front: bytes
    back: bytes | None
    fields: dict[str, object]
    """The options that the caller gave."""
    idempotency_key: str | None


def submit_request(request: ItemRequest, processor: SubmissionProcessor) -> list[Result]:
    """Process `request`, or return the current results if its key has been processed before."""
    context, key = processor.context, request.idempotency_key
    defaults = {"country": context.settings.country, "interactive": True}
    options = Options.parse(defaults | request.fields | {"duplex": request.back is not None})
    data = request.front
    if request.back is not None:
        data = _pack_sides({"front": request.front, "back": request.back})
    origin = hash_values("service", key) if key else uuid.uuid4().hex
    submission = Submission(data, f"request-{origin[:12]}", options, origin)
    if key:
        given_options = options.model_dump(
            mode="json", include=set(request.fields), exclude={"metadata"}
        )
        content_fingerprint = hashlib.sha256(data).hexdigest(), sorted(options.metadata.items())
        if not claim_idempotency_key(
            context.stores.rows, key, hash_values(content_fingerprint, given_options)
        ):
            raise KeyReusedError("This Idempotency-Key was used for another request.")
        if results := processor.load_results(submission):
            return [result.model_copy(update={"repeat": True}) for result in results]
    return processor.process(submission)
