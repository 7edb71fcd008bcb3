"""Reading of a local image file."""

from pathlib import Path

from tellerline.domain.errors import UnreadableFileError
from tellerline.images.documents import check_file_size


def read_file(path: Path) -> bytes:
    """Return the file's bytes. Raise UnreadableFileError if it is too large or cannot be opened."""
    try:
        check_file_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableFileError(f"The file cannot be opened: {error.strerror}.") from None
