"""Loading of an upload's documents and pictures, cached across consecutive stages."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, BinaryIO, TypeVar

from tellerline.domain.errors import UnreadableFileError
from tellerline.images.documents import Document, Picture, check_file_size
from tellerline.ledger.items import Item, Upload
from tellerline.pipeline.uploads import CHUNK_BYTES, RangeFetcher, fetch_local_range, open_stream
from tellerline.x9.entries import MAX_LETTER_BYTES
from tellerline.x9.framing import HEAD_BYTES, detect_framing

# Enough for the fronts and backs of one part.
_MAX_CACHED_DOCUMENTS = 40
_MAX_CACHED_DUPLEX_FILES = 3
_MIN_IMAGE_BYTES = 8
Value = TypeVar("Value")


@dataclass
class _RunCache:
    first_chunk: tuple[bytes, int] | None = None
    buffer: bytes = b""
    buffer_offset: int = 0
    documents: dict[int | None, Document] = field(default_factory=dict)
    """The opened documents by byte offset in a cash letter, or under None for the whole file."""
    page_values: dict[Hashable, Any] = field(default_factory=dict)
    """The values that `DocumentLoader.get_or_compute` has cached."""


class DocumentLoader(threading.local):
    """Caches, in each thread, the documents of one upload and of the adjacent duplex files."""

    def __init__(
        self, fetch_range: RangeFetcher = fetch_local_range, read_ahead_bytes: int = 0
    ) -> None:
        self._fetch_range, self._read_ahead_bytes = fetch_range, read_ahead_bytes
        self._caches: dict[str, _RunCache] = {}

    def _get_cache(self, upload: Upload) -> _RunCache:
        cache = self._caches.pop(upload.run_id, None) or _RunCache()
        retained_caches = (
            list(self._caches.items())[-_MAX_CACHED_DUPLEX_FILES:] * upload.options.duplex
        )
        self._caches = dict([*retained_caches, (upload.run_id, cache)])
        return cache

    def _get_first_chunk(self, upload: Upload) -> tuple[bytes, int]:
        """Return the upload's first bytes, which are usually all of it, and its size."""
        cache = self._get_cache(upload)
        cache.first_chunk = cache.first_chunk or self._fetch_range(upload, 0, CHUNK_BYTES)
        return cache.first_chunk

    def _read_span(self, upload: Upload, offset: int, length: int) -> bytes:
        """Return `length` bytes from `offset`, through a read-ahead buffer."""
        cache = self._get_cache(upload)
        if not 0 <= offset - cache.buffer_offset <= len(cache.buffer) - length:
            cache.buffer = self._fetch_range(upload, offset, max(length, self._read_ahead_bytes))[0]
            cache.buffer_offset = offset
        start = offset - cache.buffer_offset
        return cache.buffer[start : start + length]

    def _get_or_fetch_document(
        self, upload: Upload, offset: int | None, fetch: Callable[[], bytes]
    ) -> Document:
        cache = self._get_cache(upload)
        if offset not in cache.documents:
            document = Document(fetch())
            recent_documents = list(cache.documents.items())[-_MAX_CACHED_DOCUMENTS:]
            cache.documents = dict([*recent_documents, (offset, document)])
        return cache.documents[offset]

    def get_or_compute(self, page: Item, name: str, compute: Callable[[], Value]) -> Value:
        """Return `compute()`, cached by `name` and by the upload, number and models of `page`."""
        page_values = self._get_cache(page.upload).page_values
        key = name, page.result.source.item, *sorted(page.result.models.items())
        if key not in page_values:
            page_values[key] = compute()
        value: Value = page_values[key]
        return value

    def open_letter(self, upload: Upload) -> BinaryIO | None:
        """Return the upload as a stream, or None if it is not a cash letter."""
        chunk, size = self._get_first_chunk(upload)
        if detect_framing(chunk[:HEAD_BYTES]) is None:
            return None
        check_file_size(size, MAX_LETTER_BYTES)
        return open_stream(self._fetch_range, upload, size)

    def open_document(self, upload: Upload) -> Document:
        """Return `upload`, which must not be a cash letter, as a document of pages."""

        def fetch_whole_file() -> bytes:
            chunk, size = self._get_first_chunk(upload)
            check_file_size(size)
            return chunk if len(chunk) == size else self._fetch_range(upload, 0, size)[0]

        return self._get_or_fetch_document(upload, None, fetch_whole_file)

    def open_side(self, item: Item, side: str) -> Document:
        """Return the document that holds the item's `front` or `back`."""
        upload = item.upload
        if side == "back" and item.result.source.back_name and upload.next_file:
            return self.open_document(upload.next_file)
        if item.result.source.record is None:
            return self.open_document(upload)
        offset, length = item.spans.get(side, (0, 0))
        if length < _MIN_IMAGE_BYTES:
            raise UnreadableFileError("The cash letter has no image of it.")
        check_file_size(length)
        return self._get_or_fetch_document(
            upload, offset, lambda: self._read_span(upload, offset, length)
        )

    def load_front(self, item: Item) -> Picture:
        source = item.result.source
        return self.open_side(item, "front").decode_page(1 if source.record else source.item)

    def load_back(self, item: Item) -> Picture | None:
        page_number = item.result.source.back or int("back" in item.spans)
        return self.open_side(item, "back").decode_page(page_number) if page_number else None
