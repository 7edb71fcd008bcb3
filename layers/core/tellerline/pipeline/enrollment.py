"""Enrollment of the checks in a file."""

from collections.abc import Iterator
from pathlib import Path

from tellerline.domain.errors import TellerlineError
from tellerline.domain.options import Options
from tellerline.ledger.items import Upload
from tellerline.ledger.references import ReferenceCheck
from tellerline.operations.enrollment import AccountNumber, enroll_item
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.preview import preview_items


def enroll_file(
    path: Path,
    options: Options,
    context: PipelineContext,
    actor: str,
    account: AccountNumber | None,
) -> Iterator[ReferenceCheck | TellerlineError]:
    """Yield the reference for each document in `path`, or the error that prevented it."""
    references, model_cache = context.stores.references, context.model_cache
    for item in preview_items(Upload.from_path(path, options), context, last_stage="read_check"):
        try:
            picture = context.loader.load_front(item) if item.layout else None
            yield enroll_item(item, picture, references, model_cache, actor, account)
        except TellerlineError as error:
            yield error
