"""Read a text file or a workbook into rows of cells."""

import csv
import io
import logging
import math
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tellerline.domain.errors import UsageError

MAX_TABLE_BYTES = 100_000_000
MAX_EXPANDED_WORKBOOK_BYTES = 1_000_000_000
MAX_ROWS = 1_000_000
_MAX_REPORTED_LINES = 5
_ZIP_SIGNATURE = b"PK\x03\x04"
# What Excel and Notepad write: "CSV UTF-8", "Unicode Text", and "CSV" on Western Windows.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# In tab-separated text, a quote is literal unless a pair of quotes encloses the whole cell.
_TAB_SEPARATED_CELL = re.compile(
    r'(?:"(?P<quoted>(?:[^"\t]|"")*+|(?:[^"\n]|"")*+)"|(?P<bare>[^\t\n]*))(?P<end>\t|\n|\Z)'
)
# Matches Excel's "sep=" line, and a Markdown code fence around a pasted table.
_MARKUP_LINE = re.compile(r'\A"?sep=.?"?[,;]*$|^```\w*$', re.MULTILINE)
_log = logging.getLogger(__name__)


class Row(NamedTuple):
    line: int
    """The line number in a text file, or the row number in a sheet."""
    cells: list[str]


def report_skipped_rows(source: object, line_numbers: Sequence[int], cause: str) -> None:
    """Log a warning with the count, line numbers and `cause` of rows that were not loaded."""
    if not line_numbers:
        return
    plural_suffix = "s" if len(line_numbers) > 1 else ""
    numbers_text = ", ".join(map(str, line_numbers[:_MAX_REPORTED_LINES]))
    ellipsis = ", ..." if len(line_numbers) > _MAX_REPORTED_LINES else ""
    skipped_text = (
        f"{len(line_numbers):,} row{plural_suffix} (line{plural_suffix} {numbers_text}{ellipsis})"
    )
    _log.warning("%s: skipped %s: %s.", source, skipped_text, cause)


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`. Raise UsageError if it is missing or too large."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UsageError(f"{path} is larger than {MAX_TABLE_BYTES:,} bytes.")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be opened: {error.strerror}.") from None


def is_workbook(data: bytes) -> bool:
    return data.startswith(_ZIP_SIGNATURE)


def decode_text(data: bytes, path: Path) -> str:
    """Return `data` as text with Unix line ends. `path` is for error messages."""
    import charset_normalizer

    match = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise UsageError(
            f"{path} is not UTF-8, UTF-16 or Windows-1252 text, or has a NUL character. "
            'Save it as "CSV UTF-8" or .xlsx.'
        )
    return io.StringIO(unicodedata.normalize("NFC", text), newline=None).read()


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), path)


def _require_row_limit(row_count: int, path: Path) -> None:
    if row_count > MAX_ROWS:
        raise UsageError(f"{path} has more than {MAX_ROWS:,} rows.")


def _drop_empty_rows(rows: Iterable[tuple[int, Iterable[str]]], path: Path) -> Iterator[Row]:
    for line, values in rows:
        if any(cells := [value.replace("\xa0", " ").strip() for value in values]):
            _require_row_limit(line, path)
            yield Row(line, cells)


def _split_at_tabs(text: str) -> Iterator[tuple[int, list[str]]]:
    line, cells = 1, []
    for match in _TAB_SEPARATED_CELL.finditer(text):
        cells.append(match["bare"] or (match["quoted"] or "").replace('""', '"'))
        if match["end"] != "\t":
            yield line, cells
            line, cells = line + 1 + sum(cell.count("\n") for cell in cells), []


def _split_csv(text: str, separator: str, path: Path, strict: bool) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise UsageError(
                f"{path}, line {line}: a quote is misplaced or not closed ({error})."
            ) from None


def split_rows(
    text: str, separator: str | None, path: Path, max_row_count: int | None = None
) -> list[Row]:
    """Return the non-empty rows of `text`. With no `separator`, each line is one cell.

    With `max_row_count`, return at most that many rows and ignore quoting errors. That mode is for
    detecting the separator.
    """
    rows: Iterable[tuple[int, list[str]]]
    _require_row_limit(text.rstrip().count("\n") + 1, path)
    text = _MARKUP_LINE.sub("", text.rstrip())
    if separator is None:
        rows = enumerate(([line] for line in text.split("\n")), 1)
    elif separator == "\t":
        rows = _split_at_tabs(text)
    else:
        rows = _split_csv(text, separator, path, strict=max_row_count is None)
    return list(islice(_drop_empty_rows(rows, path), max_row_count))


def _format_cell(value: object) -> str:
    """Return a workbook's `value` as text. A number of over 15 digits gets an exponent."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{round(value, 8):.15g}"
    return "" if value is None else unicodedata.normalize("NFC", str(value))


def read_sheets(data: bytes, path: Path) -> dict[str, list[Row]]:
    """Return the non-empty rows of each visible sheet of an .xlsx workbook, by title."""
    import openpyxl

    sheets = {}
    try:
        entries = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(entry.file_size for entry in entries) > MAX_EXPANDED_WORKBOOK_BYTES:
            raise UsageError(f"{path} expands to more than {MAX_EXPANDED_WORKBOOK_BYTES:,} bytes.")
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()
            values = enumerate((map(_format_cell, row) for row in sheet.values), 1)
            rows = list(_drop_empty_rows(values, path))
            if sheet.sheet_state == "visible":
                sheets[sheet.title] = rows
            else:
                source = f"{path}, sheet {sheet.title!r}"
                report_skipped_rows(source, [row.line for row in rows], "the sheet is hidden")
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"{path} is not a readable .xlsx workbook ({error}).") from None
    return sheets
