"""Packing of a tray, a scanner's batch of files, into one upload for a stack.

A stack processes uploads independently, so a deposit or a duplex pair must be in one upload.
"""

import zipfile
from collections import deque
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from tellerline.domain.errors import UsageError
from tellerline.domain.hashing import hash_values
from tellerline.domain.options import Options
from tellerline.images.archives import MAX_ZIP_ENTRIES, ZIP_SIGNATURES
from tellerline.images.documents import MAX_FILE_BYTES
from tellerline.ledger.items import Upload, get_file_origin, replace_invalid_unicode
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.preview import preview_items
from tellerline.rules.unrecognised_tickets import may_be_ticket
from tellerline.x9.framing import HEAD_BYTES, detect_framing


def _is_packable(path: Path) -> bool:
    """Return whether `path` can be opened, and is neither a cash letter nor a ZIP file."""
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError:
        return False
    return not head.startswith(ZIP_SIGNATURES) and detect_framing(head) is None


def _write_archive(files: list[Path], archive_path: Path) -> None:
    """Write `files` as a deterministic ZIP file, so that the same files give the same item ids."""
    if len(files) > MAX_ZIP_ENTRIES or sum(file.stat().st_size for file in files) > MAX_FILE_BYTES:
        raise UsageError(
            f"On a stack, a tray is one upload of at most {MAX_ZIP_ENTRIES:,} files and "
            f"{MAX_FILE_BYTES:,} bytes. Process fewer deposits in each call."
        )
    with zipfile.ZipFile(archive_path, "w") as archive:
        for number, path in enumerate(files, 1):
            name = f"{number:04}-{replace_invalid_unicode(path.name)}"
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes())


def starts_with_ticket(
    path: Path, options: Options, context: PipelineContext, is_first_file: bool = True
) -> bool:
    """Return whether the first page of `path` is a deposit ticket.

    If `is_first_file`, a page that may be an unrecognised ticket counts too.
    """
    if not _is_packable(path):
        return False
    first_page = Upload.from_path(path, options).for_replay([1])
    return any(
        item.result.ticket or (is_first_file and may_be_ticket(item.result, options.duplex))
        for item in preview_items(first_page, context, "read_check")
    )


def pack_trays(files: list[Path], options: Options, context: PipelineContext) -> Iterator[Upload]:
    """Yield the uploads for `files`, with consecutive image files packed into one ZIP file.

    Packing starts at the first deposit ticket, or at the first file if the option `duplex`,
    `declared` or `to` is set. Each ZIP file is deleted when the next upload is requested.
    """
    is_tray = bool(options.duplex or options.declared or options.to)
    remaining_files = deque(files)
    while not is_tray and len(remaining_files) > 1:
        is_first_file = len(remaining_files) == len(files)
        if not (is_tray := starts_with_ticket(remaining_files[0], options, context, is_first_file)):
            yield Upload.from_path(remaining_files.popleft(), options)
    for is_packed, group in groupby(remaining_files, lambda path: is_tray and _is_packable(path)):
        if len(paths := list(group)) == 1 or not is_packed:
            yield from (Upload.from_path(path, options) for path in paths)
            continue
        with TemporaryDirectory() as directory:
            _write_archive(paths, archive_path := Path(directory, f"{paths[0].stem}.zip"))
            origin = hash_values([get_file_origin(path) for path in paths])
            yield Upload.from_path(archive_path, options).model_copy(update={"origin": origin})
