"""Find a table's separator and headings, and map its columns to names."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tellerline.domain.errors import UsageError
from tellerline.tables.files import (
    Row,
    decode_text,
    is_workbook,
    read_bytes,
    read_sheets,
    report_skipped_rows,
    split_rows,
)

_SEPARATORS = ",\t;|"
_HEADER_SEARCH_ROW_COUNT = 21
_REMARKS_SHEET_TITLE = re.compile("readme|notes?|instructions|about|info|cover|help|legend")
# Matches a number, or text about a void or a stop payment. A sheet with such a cell is never
# skipped as a sheet of remarks.
_POSSIBLE_DATA = re.compile(r"^[\W\d]*\d\W*$|\b(?:void|stop|cancel)", re.IGNORECASE)
Columns = Mapping[str, Sequence[str]]
"""Maps a column name to regular expressions for its normalized heading, in priority order."""


class _Header(NamedTuple):
    row_index: int
    column_indexes: dict[str, int]


@dataclass(frozen=True)
class Table:
    """A text file, or one sheet of a workbook."""

    source: str
    """The file path and the sheet title, for error messages."""
    sheet_title: str
    title_rows: list[Row]
    """The rows above the headings."""
    header: Row | None
    column_indexes: dict[str, int]
    """The index of each recognized column, by column name."""
    rows: list[Row]
    """The data rows, each padded to one cell per heading."""

    @property
    def headings(self) -> list[str]:
        return self.header.cells if self.header else [""]

    def get_cells(self, row: Row) -> dict[str, str]:
        """Return the cells of `row` that are in named columns."""
        return {name: row.cells[index] for name, index in self.column_indexes.items()}

    def report_title_rows(self) -> None:
        lines = [row.line for row in self.title_rows]
        report_skipped_rows(self.source, lines, "above the headings")


def normalize_heading(heading: str) -> str:
    """Return `heading` in lower case, without accents, spaces, punctuation or "(...)" text."""
    return re.sub(r"\(.*\)|[\W_]", "", unicodedata.normalize("NFKD", heading).lower())


def _match_columns(cells: list[str], columns: Columns) -> dict[str, int]:
    """Return the index of each column that `cells` has a heading for."""
    unmatched_headings = {
        index: text for index, cell in enumerate(cells) if (text := normalize_heading(cell))
    }
    indexes = {}
    for name, patterns in columns.items():
        matches = (
            column_index
            for pattern in patterns
            for column_index in unmatched_headings
            if re.fullmatch(pattern, unmatched_headings[column_index])
        )
        if (index := next(matches, None)) is not None:
            indexes[name] = index
            del unmatched_headings[index]
    return indexes


def _find_header(rows: list[Row], required: Columns, columns: Columns) -> _Header | None:
    """Return the row that matches the most `columns`, or None if no row has all of `required`.

    Only the first _HEADER_SEARCH_ROW_COUNT rows are searched.
    """
    headers = (
        _Header(index, _match_columns(row.cells, columns))
        for index, row in enumerate(rows[:_HEADER_SEARCH_ROW_COUNT])
    )
    return max(
        (
            header
            for header in headers
            if header.column_indexes and header.column_indexes.keys() >= required.keys()
        ),
        key=lambda header: (
            len(header.column_indexes),
            sum(map(bool, rows[header.row_index].cells)),
        ),
        default=None,
    )


def _split_text(text: str, path: Path, required: Columns, columns: Columns) -> list[Row]:
    """Split `text` into rows, with the separator that yields the most recognized headings.

    The number of cells breaks a tie. If `required` is empty, a .txt file without a multi-column
    header is read as one cell per line.
    """

    def score_separator(separator: str) -> tuple[int, int]:
        rows = split_rows(text, separator, path, _HEADER_SEARCH_ROW_COUNT)
        if header := _find_header(rows, required, columns):
            return len(header.column_indexes), len(rows[header.row_index].cells)
        return 0, max((len(row.cells) for row in rows), default=0)

    separator = max(_SEPARATORS, key=score_separator)
    heading_count, cell_count = score_separator(separator)
    is_table = bool(required) or (heading_count > 0 and cell_count > 1)
    return split_rows(text, separator if is_table or path.suffix.lower() != ".txt" else None, path)


def _pad_rows(rows: list[Row], headings: list[str], source: str) -> list[Row]:
    """Return `rows` padded to the number of `headings`, without repeated header rows."""
    column_count, padded_rows, repeated_lines = len(headings), [], []
    for line, cells in rows:
        if any(cells[column_count:]):
            raise UsageError(
                f"{source}, line {line}: more cells than headings. Give each column a heading, "
                "and put quotes round a value that holds the separator."
            )
        if cells == headings:
            repeated_lines.append(line)
        else:
            padded_rows.append(Row(line, cells[:column_count] + [""] * (column_count - len(cells))))
    report_skipped_rows(source, repeated_lines, "the headings are repeated")
    return padded_rows


def _is_remarks_sheet(title: str, rows: list[Row], required: Columns) -> bool:
    """Return whether a sheet without headings holds only remarks, so that it can be skipped."""
    if not required:
        return bool(_REMARKS_SHEET_TITLE.fullmatch(normalize_heading(title)))
    cells = (cell for row in rows for cell in row.cells)
    return not any(map(_POSSIBLE_DATA.search, cells))


def read_tables(path: Path, required: Columns, optional: Columns) -> list[Table]:
    """Read a text file as one table, or an .xlsx workbook as one table per visible sheet.

    If `required` is empty, a table of one column needs no heading: the column gets the first name
    in `optional`. The caller must parse each table's `title_rows`, or else call `report_title_rows`
    to warn that they were skipped.
    """
    columns, data, tables = {**required, **optional}, read_bytes(path), []
    if is_workbook(data):
        sheets = read_sheets(data, path)
    else:
        sheets = {"": _split_text(decode_text(data, path), path, required, columns)}
    expected_headings = " and ".join(map(repr, required or list(optional)[:1]))
    for title, rows in sheets.items():
        source = f"{path}, sheet {title!r}" if title else str(path)
        if header := _find_header(rows, required, columns):
            index, column_indexes = header
            data_rows = _pad_rows(rows[index + 1 :], rows[index].cells, source)
            tables.append(
                Table(source, title, rows[:index], rows[index], column_indexes, data_rows)
            )
        elif len(sheets) > 1 and _is_remarks_sheet(title, rows, required):
            report_skipped_rows(source, [row.line for row in rows], "the sheet has no headings")
        elif not required and not any(any(row.cells[1:]) for row in rows):
            data_rows = _pad_rows(rows, [""], source)
            tables.append(Table(source, title, [], None, {next(iter(optional)): 0}, data_rows))
        else:
            hint = "" if required else " Add one, or list one name a line in a .txt file."
            raise UsageError(f"{source} has no row of headings with {expected_headings}.{hint}")
    if not tables:
        raise UsageError(f"{path} has no row of headings with {expected_headings}.")
    return tables


def read_table(
    path: Path, required: Columns, optional: Columns | None = None
) -> list[tuple[int, dict[str, str]]]:
    """Return each row's line number, and its cells by column name, from every table in `path`."""
    rows = []
    for table in read_tables(path, required, optional or {}):
        table.report_title_rows()
        rows += [(row.line, table.get_cells(row)) for row in table.rows]
    return rows
