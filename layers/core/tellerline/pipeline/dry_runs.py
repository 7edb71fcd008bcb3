"""A dry run: the whole pipeline, with a temporary ledger in memory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tellerline.domain.options import Options
from tellerline.domain.result import Result
from tellerline.ledger.items import Upload
from tellerline.ledger.stores import Stores
from tellerline.pipeline.batches import process_uploads
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.documents import DocumentLoader
from tellerline.pipeline.submissions import Submission
from tellerline.pipeline.uploads import fetch_local_range
from tellerline.storage.memory import MemoryStore
from tellerline.storage.sqlite import SqliteRowStore


def recognize_sources(
    sources: Sequence[Path | Submission], options: Options, context: PipelineContext
) -> list[Result]:
    """Process `sources` with the home's models, lists and references, and store nothing."""
    data_by_origin = {
        source.origin: source.data for source in sources if isinstance(source, Submission)
    }

    def fetch_range(upload: Upload, offset: int, length: int) -> tuple[bytes, int]:
        if (data := data_by_origin.get(upload.origin)) is None:
            return fetch_local_range(upload, offset, length)
        return data[offset : offset + length], len(data)

    stores = Stores(context.stores.models, MemoryStore(), SqliteRowStore(None))
    stores.references, stores.lists = context.stores.references, context.stores.lists
    context = replace(context, stores=stores, loader=DocumentLoader(fetch_range), is_preview=True)
    uploads = (
        Upload.from_path(source, options) if isinstance(source, Path) else source.to_upload("1")
        for source in sources
    )
    return [result for progress in process_uploads(uploads, context) for result in progress.results]
