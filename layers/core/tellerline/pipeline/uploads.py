"""Reading of an upload by byte ranges, so that a large one is never held in memory."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

from tellerline.domain.errors import SourceChangedError, UnreadableFileError
from tellerline.ledger.items import Upload, get_file_version

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

CHUNK_BYTES = 4 << 20
RangeFetcher = Callable[[Upload, int, int], tuple[bytes, int]]
"""Takes an upload, an offset and a length. Returns up to that many bytes, and the total size."""


def fetch_local_range(upload: Upload, offset: int, length: int) -> tuple[bytes, int]:
    try:
        with upload.path.open("rb") as file:
            if upload.version not in (None, get_file_version(upload.path)):
                raise SourceChangedError("The file changed while it was being read.")
            size = file.seek(0, io.SEEK_END)
            file.seek(offset)
            return file.read(max(min(length, size - offset), 0)), size
    except OSError as error:
        # If the file could be opened at the start of the run, fail it for a replay instead of
        # rejecting it.
        error_type = SourceChangedError if upload.version else UnreadableFileError
        raise error_type(f"The file cannot be opened: {error.strerror}.") from None


class _RangeReader(io.RawIOBase):
    def __init__(self, fetch_range: RangeFetcher, upload: Upload, size: int) -> None:
        self._fetch_range, self._upload, self._size, self._offset = fetch_range, upload, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self._offset >= self._size:
            return 0
        view = memoryview(buffer)
        data = self._fetch_range(self._upload, self._offset, len(view))[0]
        view[: len(data)] = data
        self._offset += len(data)
        return len(data)


def open_stream(fetch_range: RangeFetcher, upload: Upload, size: int) -> BinaryIO:
    return io.BufferedReader(_RangeReader(fetch_range, upload, size), CHUNK_BYTES)
